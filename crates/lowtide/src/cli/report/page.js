// Choosing a line on one side marks its lines on both, and scrolls the other side to the next of them.
const panes = ["source", "assembly"].map((id) => document.getElementById(id));
let chosen = null;
let turn = 0;

function choose(row, other) {
  if (!row) return;
  turn = row === chosen ? turn + 1 : 0;
  chosen = row;
  const same = `[data-line="${row.dataset.line}"]`;
  document.querySelectorAll(".chosen").forEach((old) => old.classList.remove("chosen"));
  document.querySelectorAll(same).forEach((linked) => linked.classList.add("chosen"));
  const runs = other.querySelectorAll(`${same}:not(${same} + *)`);
  if (runs.length) other.scrollTop = runs[turn % runs.length].offsetTop - other.clientHeight / 3;
}

panes.forEach((pane, side) => {
  const follow = (event) => choose(event.target.closest("[data-line]"), panes[1 - side]);
  pane.addEventListener("click", follow);
  pane.addEventListener("keydown", (event) => event.key === "Enter" && follow(event));
});
