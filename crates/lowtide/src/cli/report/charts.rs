//! Charts, in SVG, of what occupancy would be if one thing about a kernel were different.

use lowtide::internal::{Demand, Unit};
use lowtide::{KernelReport, Target};

const WIDTH: f64 = 200.0;
const HEIGHT: f64 = 100.0;

pub fn occupancy(report: &KernelReport, target: Target) -> String {
    let (Some(registers), Some(occupancy)) = (report.registers, report.occupancy) else {
        return "<p>This needs the count of registers, which comes from ptxas.</p>".into();
    };
    let unit = Unit::of_target(target);
    let wave = target.wave_size();
    let own = Demand {
        threads: occupancy.threads,
        vector: registers.vector,
        scalar: registers.scalar,
        workgroup_bytes: report.workgroup_bytes,
    };
    let chart = |title: &str, [step, most, now]: [u32; 3], with: &dyn Fn(u32) -> Demand| {
        let share = |value| f64::from(unit.occupancy(with(value)).waves) / f64::from(occupancy.max_waves);
        chart(title, step, most.max(now), now, &share)
    };
    let kibibytes = report.workgroup_bytes.div_ceil(1024);
    let memory = target.workgroup_memory() / 1024;
    let by_memory = |size| Demand {
        workgroup_bytes: if size == kibibytes { own.workgroup_bytes } else { size << 10 },
        ..own
    };
    [
        chart("registers for each thread", [4, unit.most_registers, own.vector], &|vector| Demand {
            vector,
            ..own
        }),
        chart("KiB of workgroup memory", [1, memory, kibibytes], &by_memory),
        chart("threads in a block", [wave, 1024, own.threads], &|threads| Demand { threads, ..own }),
    ]
    .concat()
}

/// A staircase from 0 to `most`, with a dot at `now`.
fn chart(title: &str, step: u32, most: u32, now: u32, share: &dyn Fn(u32) -> f64) -> String {
    let x = |value: u32| WIDTH * f64::from(value) / f64::from(most);
    let y = |value| HEIGHT * (1.0 - share(value));
    let ends = (1..=most.div_ceil(step)).map(|count| most.min(count * step));
    let stairs: String = ends.map(|end| format!("V{:.1}H{:.1}", y(end), x(end))).collect();
    let middle = WIDTH / 2.0;
    let start = y(step);
    let dot_x = x(now);
    let dot_y = y(now);
    format!(
        r#"<figure><svg viewBox="-36 -8 252 126" role="img" aria-label="Occupancy by {title}">
<path class="grid" d="M0 0H{WIDTH}M0 50H{WIDTH}M0 {HEIGHT}H{WIDTH}"/>
<path class="area" d="M0 {HEIGHT}{stairs}V{HEIGHT}Z"/><path class="stairs" d="M0 {start:.1}{stairs}"/>
<circle cx="{dot_x:.1}" cy="{dot_y:.1}" r="4"><title>This kernel: {now}</title></circle>
<g text-anchor="end"><text x="-5" y="3">100%</text><text x="-5" y="53">50%</text></g>
<g text-anchor="middle"><text y="114">0</text><text x="{middle}" y="114">{half}</text><text x="{WIDTH}" y="114">{most}</text></g>
</svg><figcaption>{title}</figcaption></figure>"#,
        half = most.div_ceil(2),
    )
}
