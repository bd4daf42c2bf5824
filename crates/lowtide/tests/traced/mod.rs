//! Reduces PTX to what two generators must agree on: each instruction, and where its operands come from and go.

use std::collections::{BTreeSet, HashMap};

use regex_lite::{Captures, Regex};

/// Words of parameters, results of instructions, and constants.
type Sources = BTreeSet<String>;

/// The lines of each function. Moves, resizes and the packing of bits only pass on their sources.
pub fn functions(ptx: &str) -> HashMap<String, Vec<String>> {
    let regex = |pattern| Regex::new(pattern).unwrap();
    let function = regex(r"(?s)^\s+(\w+)\(.*?\n\{\n(.*;)");
    let register = regex(r"%(?:(?:p|rs|r|rd|rq|wide)\d+|answer|byte|low|vote|clc_\w+|e2m1x2_\w+)\b|\btmp\w*");
    let passes_on = regex(
        r"^(mov|cvta|cvt\.[us]\d+\.[us]\d+|and|or|shl|shr|bfe|bfi|setp|selp|add\.s)|^(prmt\.b32|mul\.wide\.[us]32) .*, \w+$",
    );
    let access = regex(r"^(ld\.param|st\.global)\S*?(\d+) .*\[(?:\w+_(\d+)|%\w+)\+?(\d*)\]");
    let comment = regex("//.*");
    let predicate = regex(r"@(%p\d+) ([^;]*)");
    let high_word = regex(r"&in\d+\.1\]");
    let trace = |body: &str| {
        let mut held = HashMap::<String, Sources>::new();
        let mut stored = Vec::new();
        let mut lines = Vec::new();
        // A guard becomes the last operand.
        let body = predicate.replace_all(&comment.replace_all(body, ""), "$2 @$1").into_owned();
        for statement in body.split(';') {
            let statement = statement.split_whitespace().collect::<Vec<_>>().join(" ");
            let statement = statement.trim_start_matches(['{', '}', ' ']);
            let (name, operands) = statement.split_once(' ').unwrap_or((statement, ""));
            let registers = |text| register.find_iter(text).map(|found| found.as_str().to_owned());
            if name.is_empty() || name.starts_with('.') || name == "ret" {
                continue;
            } else if let Some(parts) = access.captures(statement) {
                let number = |group: usize| parts[group].parse::<usize>().unwrap_or(0);
                let byte = |element: usize| number(4) + element * number(2) / 8;
                let words = |element: usize| byte(element) / 4..byte(element + 1).div_ceil(4);
                if let Some(parameter) = parts.get(3) {
                    for (element, to) in registers(operands).enumerate() {
                        held.insert(
                            to,
                            words(element).map(|word| format!("in{}.{word}", parameter.as_str())).collect(),
                        );
                    }
                } else {
                    let elements = operands.split_once(']').unwrap().1.split(',').skip(1).enumerate();
                    stored.extend(elements.map(|(element, from)| (byte(element), sources(&held, from))));
                }
            } else if passes_on.is_match(statement) && !register.replace_all(operands, "").contains('%') {
                let end = if operands.starts_with('{') { operands.find('}') } else { operands.find(',') };
                let (to, from) = operands.split_at(end.unwrap());
                let mut all: Sources = registers(from).flat_map(|from| sources(&held, &from)).collect();
                all.extend(all.is_empty().then(|| from[1..].trim().replace("WARP_SZ", "32")));
                held.extend(registers(to).map(|to| (to, all.clone())));
            } else {
                let mut results = 0;
                let operands = register.replace_all(operands, |found: &Captures<'_>| {
                    let own = held.entry(found[0].into()).or_insert_with(|| {
                        results += 1;
                        [format!("out{}.{results}", lines.len())].into()
                    });
                    own.iter().cloned().collect::<Vec<_>>().join("&")
                });
                // An address in shared memory may have 32 bits or 64, and modifiers may come in any order.
                let operands = high_word.replace_all(&operands, "]");
                let name = name.replace("shared::cluster.u64", "shared::cluster.u32");
                let modifiers: BTreeSet<_> = name.split('.').collect();
                let types: Vec<_> = name
                    .split('.')
                    .filter(|part| {
                        part.ends_with(|c: char| c.is_ascii_digit()) || ["row", "col"].contains(part)
                    })
                    .collect();
                lines.push(format!(
                    "{} ({}) {}",
                    Vec::from_iter(modifiers).join("."),
                    types.join("."),
                    operands.replace(' ', "")
                ));
            }
        }
        // LLVM ends the function with another `exit`.
        lines.dedup();
        stored.sort();
        let mut outputs: Vec<_> = stored.into_iter().flat_map(|store| store.1).collect();
        let mut seen = Sources::new();
        outputs.retain(|source| seen.insert(source.clone()));
        lines.into_iter().chain([format!("stores {}", outputs.join(","))]).collect()
    };
    let found = ptx.split(".func").filter_map(|text| function.captures(text));
    found.map(|parts| (parts[1].to_owned(), trace(&parts[2]))).collect()
}

fn sources(held: &HashMap<String, Sources>, operand: &str) -> Sources {
    let operand = operand.trim_matches(['{', '}', ' ']);
    held.get(operand).cloned().unwrap_or_else(|| [operand.to_owned()].into())
}
