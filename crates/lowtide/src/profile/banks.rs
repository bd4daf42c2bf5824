//! A picture, in SVG, of which lanes of one access want which banks.

use std::fmt::Write;

use lowtide_exec::BankAccess;

const LEFT: u32 = 46;
const TOP: u32 = 32;
const LANE_WIDTH: u32 = 14;
/// All the banks together.
const HEIGHT: u32 = 256;
const GAP: u32 = 12;

/// Each lane is a column, and those of one phase stand together.
pub fn picture(access: &BankAccess) -> String {
    let &BankAccess { banks, bytes, .. } = access;
    let height = HEIGHT / banks;
    let mut lanes = access.lanes.clone();
    lanes.sort_by_key(|&[lane, phase, _]| (phase, lane));
    let mut svg = String::new();
    let mut left = LEFT;
    for phase in lanes.chunk_by(|a, b| a[1] == b[1]) {
        let width = LANE_WIDTH * phase.len() as u32;
        let mut words: Vec<_> = phase.iter().flat_map(|lane| BankAccess::words(lane[2], bytes)).collect();
        words.sort_unstable();
        words.dedup();
        let in_bank = |bank| words.iter().filter(|&word| word % banks == bank).count();
        let passes = (0..banks).map(in_bank).max().unwrap_or(0);
        let label = if passes == 1 { "1 pass".into() } else { format!("{passes} passes") };
        let _ =
            write!(svg, r#"<rect class="phase" x="{left}" y="{TOP}" width="{width}" height="{HEIGHT}"/>"#);
        let _ = write!(svg, r#"<text x="{}" y="{}">{label}</text>"#, left + width / 2, TOP + HEIGHT + 14);
        for &[lane, _, offset] in phase {
            let _ = write!(
                svg,
                r#"<text class="lane" x="{}" y="{}">{lane}</text>"#,
                left + LANE_WIDTH / 2,
                TOP - 5
            );
            for bank in BankAccess::words(offset, bytes).map(|word| word % banks) {
                let class = if in_bank(bank) > 1 { "conflict" } else { "alone" };
                let _ = write!(
                    svg,
                    r#"<rect class="{class}" x="{}" y="{}" width="{}" height="{}"><title>lane {lane}, byte {offset}, bank {bank}</title></rect>"#,
                    left + 1,
                    TOP + bank * height,
                    LANE_WIDTH - 2,
                    height - 1,
                );
            }
            left += LANE_WIDTH;
        }
        left += GAP;
    }
    for bank in (0..banks).step_by(banks as usize / 8) {
        let _ = write!(
            svg,
            r#"<text class="bank" x="{}" y="{}">{bank}</text>"#,
            LEFT - 6,
            TOP + bank * height + 8
        );
    }
    format!(
        r#"<svg width="{left}" viewBox="0 0 {left} {bottom}" role="img" aria-label="The banks that each lane wants">
<text x="{middle}" y="10">lane</text><text transform="translate(12 {centre}) rotate(-90)">bank</text>{svg}</svg>"#,
        bottom = TOP + HEIGHT + 20,
        middle = (LEFT + left - GAP) / 2,
        centre = TOP + HEIGHT / 2,
    )
}
