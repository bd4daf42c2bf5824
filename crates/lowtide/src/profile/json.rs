//! A profile as JSON, and back.

use lowtide_exec::{BankAccess, Costs, Counts};
use serde_json::{Value, json};

use super::{Row, Sums};

pub fn of(sums: &Sums) -> Value {
    let counts = |counts: &Counts| {
        Value::Object(counts.named().map(|(name, count)| (name.into(), count.into())).collect())
    };
    let access = |BankAccess { banks, bytes, is_write, conflicts, lanes }: &_| {
        let lanes: Value = lanes
            .iter()
            .map(|[lane, phase, offset]| json!({"lane": lane, "phase": phase, "offset": offset}))
            .collect();
        json!({"banks": banks, "bytes": bytes, "is_write": is_write, "conflicts": conflicts, "lanes": lanes})
    };
    let line = |Row { file, line, costs, .. }: Row<'_>| {
        json!({
            "file": file.1.name,
            "line": line,
            "counts": counts(&costs.counts),
            "worst_access": costs.worst_access.as_ref().map(access),
        })
    };
    json!({
        "targets": sums.targets,
        "launches": sums.launches,
        "total": counts(&sums.total()),
        "lines": sums.rows().into_iter().map(line).collect::<Value>(),
    })
}

pub fn add(sums: &mut Sums, other: &Value) -> Option<()> {
    sums.launches += other["launches"].as_u64()?;
    sums.targets.extend(other["targets"].as_array()?.iter().filter_map(Value::as_str).map(Into::into));
    for line in other["lines"].as_array()? {
        let counts = Counts::from_names(|name| line["counts"][name].as_u64())?;
        let costs = Costs { counts, worst_access: access(&line["worst_access"]) };
        let file = sums.named_file(line["file"].as_str()?);
        sums.files[file].lines.entry(number(&line["line"])?).or_default().add(costs);
    }
    Some(())
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn access(value: &Value) -> Option<BankAccess> {
    let lane =
        |lane: &Value| Some([number(&lane["lane"])?, number(&lane["phase"])?, number(&lane["offset"])?]);
    Some(BankAccess {
        banks: number(&value["banks"])?,
        bytes: number(&value["bytes"])?,
        is_write: value["is_write"].as_bool()?,
        conflicts: number(&value["conflicts"])?,
        lanes: value["lanes"].as_array()?.iter().map(lane).collect::<Option<_>>()?,
    })
}
