//! The cuf dialect: what CUDA Fortran adds to FIR. All its ops but `cuf.shared_memory` are for the host.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Type};
use lowtide_syntax::{Argument, Dialect, Hook, OpState, Parser, Printer, RegionStyle};

use crate::fir::types::ADDRESS;

pub static DIALECT: Dialect = Dialect {
    name: "cuf",
    ops: &[OPS],
    enums: &[Memory::DEF, Procedure::DEF, Transfer::DEF],
    records: &[LaunchBounds::DEF, ClusterSizes::DEF],
    hooks: &[HOOKS],
    ..Dialect::EMPTY
};

enums! {
    Memory = Spelling::Bracketed("cuf.cuda") => {
        Constant "constant", Device "device", Managed "managed", Pinned "pinned", Shared "shared", Unified "unified",
    }
    Procedure = Spelling::Bracketed("cuf.cuda_proc") => {
        Host "host", Device "device", Both "host_device", Kernel "global", GridKernel "grid_global",
    }
    Transfer = Spelling::Bracketed("cuf.cuda_transfer") => {
        ToHost "device_host", ToDevice "host_device", OnDevice "device_device",
    }
}

impl Procedure {
    /// The kind of a function that runs on the device.
    pub fn of(function: Op<'_>) -> Option<Self> {
        Self::read(function.cx, function.attr("cuf.proc_attr")?).filter(|&kind| kind != Self::Host)
    }
}

records! {
    LaunchBounds = "cuf.launch_bounds" {
        threads "maxTPB": One(AnyAttr),
        blocks "minBPM": One(AnyAttr),
        cluster "upperBoundClusterSize": Maybe(AnyAttr),
    }
    ClusterSizes = "cuf.cluster_dims" { x: One(AnyAttr), y: One(AnyAttr), z: One(AnyAttr) }
}

ops! {
    /// A `shared` variable. `--cuf-compute-shared-memory` gives it a global of its own, or an offset in bytes.
    SharedMemory = "cuf.shared_memory" {
        operands { lengths: Many(ANY), sizes: Many(INT_OR_INDEX), offset: Maybe(SIGNLESS_INT) }
        props {
            ty "in_type": One(AnyType),
            uniq_name: Maybe(Str),
            bindc_name: Maybe(Str),
            alignment: Maybe(Alignment),
            is_static "isStatic": Flag(Unit),
        }
        results { result: One(ADDRESS) }
        syntax: "{if offset}[{offset} : {type offset}]{end} {ty}{if lengths}({lengths} : {type lengths}){end}\
                 {if sizes}, {sizes} : {type sizes}{end}{if alignment} align {alignment}{end}{attrs} -> {type result}",
    }

    Alloc = "cuf.alloc" {
        operands { lengths: Many(ANY), sizes: Many(ANY) }
        props { ty "in_type": One(AnyType), uniq_name: Maybe(Str), bindc_name: Maybe(Str), data_attr: One(Memory) }
        results { result: One(ADDRESS) }
        syntax: "{ty}{if lengths}({lengths} : {type lengths}){end}{if sizes}, {sizes} : {type sizes}{end}{attrs} -> {type result}",
        effects: &[Allocates(result)],
    }

    Free = "cuf.free" {
        operands { address: One(ANY) }
        props { data_attr: One(Memory) }
        syntax: "{address} : {type address}{attrs}",
    }

    Allocate = "cuf.allocate" {
        operands { variable: One(ANY), message: Maybe(ANY), stream: Maybe(ANY), pinned: Maybe(ANY), source: Maybe(ANY) }
        props {
            data_attr: Maybe(Memory), has_stat "hasStat": Flag(Unit), is_doubled "hasDoubleDescriptor": Flag(Unit),
            pointer: Flag(Unit), device_source: Flag(Unit),
        }
        results { status: One(ANY) }
        syntax: "{variable} : {type variable}{if source} source({source} : {type source}){end}\
                 {if message} errmsg({message} : {type message}){end}{if stream} stream({stream} : {type stream}){end}\
                 {if pinned} pinned({pinned} : {type pinned}){end}{attrs} -> {type status}",
    }

    Deallocate = "cuf.deallocate" {
        operands { variable: One(ANY), message: Maybe(ANY) }
        props {
            data_attr: One(Memory), has_stat "hasStat": Flag(Unit), is_doubled "hasDoubleDescriptor": Flag(Unit),
            pointer: Flag(Unit),
        }
        results { status: One(ANY) }
        syntax: "{variable} : {type variable}{if message} errmsg({message} : {type message}){end}{attrs} -> {type status}",
    }

    SyncDescriptor = "cuf.sync_descriptor" {
        props { global "globalName": One(Symbol) }
        syntax: "{global}{attrs}",
    }

    DeviceAddress = "cuf.device_address" {
        props { global "hostSymbol": One(Symbol) }
        results { result: One(ADDRESS) }
        syntax: "{global}{attrs} -> {type result}",
    }

    DataTransfer = "cuf.data_transfer" {
        operands { source: One(ANY), target: One(ANY), shape: Maybe(ANY) }
        props { transfer_kind: One(Transfer) }
        syntax: "{source} to {target}{if shape}, {shape} : {type shape}{end}{attrs} : {type source}, {type target}",
    }

    Launch = "cuf.kernel_launch" {
        operands {
            grid_x: One(I32), grid_y: One(I32), grid_z: One(I32), block_x: One(I32), block_y: One(I32), block_z: One(I32),
            bytes: Maybe(I32), stream: Maybe(ANY), arguments: Many(ANY),
        }
        props { callee: One(Symbol), arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs) }
        syntax: "{callee}<<<{grid_x}, {grid_y}, {grid_z}, {block_x}, {block_y}, {block_z}\
                 {if bytes}, {bytes}{if stream}, {stream} : {type stream}{end}{end}>>>({arguments})\
                 {if arguments} : ({type arguments}){end}{attrs}",
    }

    /// The loops after `!$cuf kernel do`.
    KernelLoops = "cuf.kernel" {
        operands {
            grid: Many(I32), block: Many(I32), stream: Maybe(ANY),
            first: Many(INDEX), last: Many(INDEX), step: Many(INDEX), reduced: Many(ANY),
        }
        props { depth "n": Maybe(Int64), reductions "reduceAttrs": Maybe(Array) }
        regions { body: One(SOME_BLOCKS) }
        syntax: "{@cuf_sizes grid}, {@cuf_sizes block}{if stream}, stream = {stream} : {type stream}{end}>>>\
                 {if reduced} reduce({reduced} : {type reduced} : {reductions}){end} {@cuf_loops first last step}{attrs}",
    }
}

static HOOKS: &[Hook] = &[
    Hook { name: "cuf_sizes", parse: parse_sizes, print: print_sizes },
    Hook { name: "cuf_loops", parse: parse_loops, print: print_loops },
];

/// `*`, `%x` or `(%x, %y)`. The grid comes first, and opens the chevrons.
fn parse_sizes<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if slots[0] == KernelLoops::SLOT.grid {
        p.expect_str("<<<")?;
    }
    let sizes = match p.peek() {
        b'(' => p.between(b'(', b')', Parser::operands)?,
        _ if p.eat(b'*') => Vec::new(),
        _ => vec![p.operand()?],
    };
    op.add_operands(slots[0], &sizes);
    Ok(())
}

fn print_sizes<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.text(if slots[0] == KernelLoops::SLOT.grid { "<<<" } else { "" });
    match op.group(slots[0]) {
        sizes if sizes.is_empty() => p.text("*"),
        sizes if sizes.len() == 1 => p.values(sizes),
        sizes => p.enclosed("(", ")", sizes.iter(), Printer::value),
    }
}

const WORDS: [&str; 3] = [" = (", " to (", "  step ("];

fn parse_loops<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let counters: Vec<Argument<'c>> = p.collect(b'(', b')', |p| p.argument(false))?;
    for (word, &group) in WORDS.iter().zip(slots) {
        p.expect_str(word.trim_matches([' ', '(']))?;
        op.add_operands(group, &p.between(b'(', b':', Parser::operands)?);
        op.add_types(group, &p.types()?);
        p.expect(b')')?;
    }
    p.region(op, &counters)
}

fn print_loops<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.enclosed("(", ")", op.region(0).arguments().iter(), |p, counter| {
        p.value(counter);
        p.enclosed(" : ", "", [Type::INDEX], Printer::ty);
    });
    for (word, &group) in WORDS.iter().zip(slots) {
        p.enclosed(word, " : ", op.group(group).iter(), Printer::value);
        p.enclosed("", ")", op.group(group).types(), Printer::ty);
    }
    p.text(" ");
    p.region(op.region(0), RegionStyle { arguments: false, terminators: true });
}
