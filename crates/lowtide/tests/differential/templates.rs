//! The ops that random kernels are made of. Each template guards its op, so that no input makes it undefined.
//!
//! `%r` is the result, and `%t1` and the like are its own. In braces:
//!
//! | Hole | Is |
//! |---|---|
//! | `T`, `E` | The type that was drawn, and its element |
//! | `B`, `I`, `F`, `X` | That shape of `i1`, of any integer, of `f32` or `f64`, and of `index` |
//! | `W`, `N` | That shape of a wider and of a narrower element of the same kind |
//! | `a`, `e`, `b`, `x`, `i`, `m` | A value of `T`, of `E`, of `B`, of `index`, of `I`, and a `vector<4xi1>` |
//! | `=3`, `=width` | That constant of `T` |
//! | `one\|other` | One of the words |

pub struct Template {
    /// The elements that it suits: `i` for integers, `b` for `i1`, `x` for `index` and `f` for floats.
    pub elements: &'static str,
    /// `None` suits any.
    pub shape: Option<&'static str>,
    /// A letter for a type, or a shape of `E`.
    pub result: &'static str,
    pub text: &'static str,
}

const fn any(elements: &'static str, result: &'static str, text: &'static str) -> Template {
    Template { elements, shape: None, result, text }
}

const fn shaped(
    shape: &'static str,
    elements: &'static str,
    result: &'static str,
    text: &'static str,
) -> Template {
    Template { elements, shape: Some(shape), result, text }
}

/// `%t1` is a divisor that is neither 0 nor -1.
macro_rules! dividing {
    ($op:literal) => {
        concat!(
            "%t2 = arith.addi {a}, {=0} : {T}
             %t3 = arith.addi %t2, {=1} : {T}
             %t4 = arith.cmpi ule, %t3, {=1} : {T}
             %t1 = arith.select %t4, {=3}, %t2 : {B}, {T}\n",
            $op
        )
    };
}

/// `%t1` is an index from -40 to 983.
macro_rules! with_small_index {
    ($op:literal) => {
        concat!("%t2 = arith.andi {a}, {=1023} : index\n %t1 = arith.subi %t2, {=40} : index\n", $op)
    };
}

pub static TEMPLATES: &[Template] = &[
    any("ibx", "T", "%r = arith.{addi|subi|muli|andi|ori|xori} {a}, {a} : {T}"),
    any("ibx", "T", "%r = arith.{minsi|maxsi|minui|maxui} {a}, {a} : {T}"),
    any("ix", "T", dividing!("%r = arith.{divsi|divui|remsi|remui|ceildivsi|ceildivui|floordivsi} {a}, %t1 : {T}")),
    any("ix", "T", "%r = arith.{divsi|divui|remsi|remui|ceildivsi|ceildivui|floordivsi} {a}, {=1|=2|=3|=8|=7} : {T}"),
    any("ix", "T", "%r = arith.{divsi|remsi|ceildivsi|floordivsi} {a}, {=-2|=-5} : {T}"),
    any("ix", "T", "%t1 = arith.remui {a}, {=width} : {T}\n %r = arith.{shli|shrsi|shrui} {a}, %t1 : {T}"),
    // Upstream lowers these for one dimension at most.
    shaped("", "i", "T", "%t1, %r = arith.{mulsi_extended|mului_extended} {a}, {a} : {T}"),
    shaped("4", "i", "B", "%t1, %r = arith.addui_extended {a}, {a} : {T}, {B}"),
    shaped("4", "i", "T", "%r = math.{absi|ctlz|cttz|ctpop} {a} : {T}"),
    any("ibx", "B", "%r = arith.cmpi {eq|ne|slt|sle|sgt|sge|ult|ule|ugt|uge}, {a}, {a} : {T}"),
    any("ibxf", "T", "%r = arith.select {b}, {a}, {a} : {B}, {T}"),
    any("ib", "W", "%r = arith.{extsi|extui} {a} : {T} to {W}"),
    any("i", "N", "%r = arith.trunci {a} : {T} to {N}"),
    any("ib", "X", "%r = arith.{index_cast|index_castui} {a} : {T} to {X}"),
    any("x", "I", "%r = arith.{index_cast|index_castui} {a} : {T} to {I}"),
    any("ib", "F", "%r = arith.{sitofp|uitofp} {a} : {T} to {F}"),
    // The index dialect and affine expressions.
    shaped("", "x", "T", "%r = index.{add|sub|mul|and|or|xor|maxs|maxu|mins|minu} {a}, {a}"),
    shaped("", "x", "T", dividing!("%r = index.{divs|divu|rems|remu|ceildivu|floordivs} {a}, %t1")),
    // Upstream gets the sign wrong for the most negative dividend.
    shaped("", "x", "T", dividing!("%t5 = index.or {a}, {=1}\n %r = index.ceildivs %t5, %t1")),
    shaped("", "x", "T", "%t1 = index.remu {a}, {=width}\n %r = index.{shl|shrs|shru} {a}, %t1"),
    shaped("", "x", "I", "%r = index.{casts|castu} {a} : index to {I}"),
    shaped("", "x", "T", "%t1 = arith.muli %thread, {=3|=1000|=1073741824|=-7} : index\n %r = arith.{addi|subi} %t1, {=5|=2147483647|=4294967295} : index"),
    shaped("", "x", "T", with_small_index!("%r = affine.apply affine_map<(i) -> ((i * {1|3|-5} + {0|-9}) {mod|floordiv|ceildiv} {1|4|7})>(%t1)")),
    shaped("", "x", "T", "%r = affine.apply affine_map<(i) -> (i {mod|floordiv} {2|7|4294967296})>({a})"),
    shaped("", "x", "T", with_small_index!("%r = affine.{min|max} affine_map<(i, j) -> (i, j, 17)>(%t1, {a})")),
    shaped("", "x", "T", with_small_index!("%t3:3 = affine.delinearize_index %t1 into (3, 5) : index, index, index
        %r = affine.linearize_index [%t3#2, %t3#1, %t3#0] by (11, 100) : index")),
    // Floats. Which zero `minnumf` picks is left open, so adding one hides that.
    any("f", "T", "%r = arith.{addf|subf|mulf|divf|remf|minimumf|maximumf} {a}, {a} : {T}"),
    any("f", "T", "%t1 = arith.{minnumf|maxnumf} {a}, {a} : {T}\n %r = arith.addf %t1, {=0} : {T}"),
    any("f", "T", "%r = {arith.negf|math.absf|math.floor|math.ceil|math.round|math.roundeven|math.trunc|math.sqrt} {a} : {T}"),
    any("f", "T", "%r = math.copysign {a}, {=1|=-2} : {T}"),
    any("f", "B", "%r = arith.cmpf {oeq|ogt|oge|olt|ole|one|ord|ueq|ugt|uge|ult|ule|une|uno}, {a}, {a} : {T}"),
    any("f", "W", "%r = arith.extf {a} : {T} to {W}"),
    any("f", "N", "%r = arith.truncf {a} : {T} to {N}"),
    any("f", "I", "%t1 = arith.maxnumf {a}, {=-60} : {T}\n %t2 = arith.minnumf %t1, {=60} : {T}\n %r = arith.fptosi %t2 : {T} to {I}"),
    // Vectors.
    shaped("", "ibxf", "1", "%r = vector.broadcast {a} : {T} to vector<1x{E}>"),
    shaped("4", "ibxf", "3", "%r = vector.shuffle {a}, {a} [{0|5}, {7|2}, {3|4}] : {T}, {T}"),
    shaped("3", "ib", "E", "%r = vector.reduction <{add|mul|xor|minsi|maxui}>, {a} : {T} into {E}"),
    shaped("1", "ib", "E", "%r = vector.reduction <{add|mul|xor|minsi|maxui}>, {a}, {e} : {T} into {E}"),
    shaped("3", "x", "4", "%t1 = arith.index_cast {a} : {T} to vector<3xi8>
        %t2 = vector.bitcast %t1 : vector<3xi8> to vector<4xi6>\n %r = arith.index_cast %t2 : vector<4xi6> to vector<4xindex>"),
    shaped("4", "x", "3", "%t1 = arith.index_cast {a} : {T} to vector<4xi24>
        %t2 = vector.bitcast %t1 : vector<4xi24> to vector<3xi32>\n %r = arith.index_cast %t2 : vector<3xi32> to vector<3xindex>"),
    shaped("4", "x", "1", "%t1 = arith.index_cast {a} : {T} to vector<4xi8>
        %t2 = vector.bitcast %t1 : vector<4xi8> to vector<1xi32>\n %r = arith.index_castui %t2 : vector<1xi32> to vector<1xindex>"),
    shaped("", "ibxf", "4", "%r = vector.from_elements {a}, {a}, {a}, {a} : vector<4x{E}>"),
    shaped("", "ibxf", "2x4", "%r = vector.broadcast {a} : {T} to vector<2x4x{E}>"),
    shaped("4", "ibxf", "2x4", "%r = vector.broadcast {a} : {T} to vector<2x4x{E}>"),
    shaped("4", "ibxf", "E", "%t1 = arith.remui {x}, %c4 : index\n %r = vector.extract {a}[%t1] : {E} from {T}"),
    shaped("4", "ibxf", "T", "%t1 = arith.remui {x}, %c4 : index\n %r = vector.insert {e}, {a}[%t1] : {E} into {T}"),
    shaped("4", "ibxf", "T", "%r = vector.shuffle {a}, {a} [{0|5}, {7|2}, {3|4}, {1|6}] : {T}, {T}"),
    shaped("4", "ibxf", "2x4", "%t1 = vector.interleave {a}, {a} : {T} -> vector<8x{E}>\n %r = vector.shape_cast %t1 : vector<8x{E}> to vector<2x4x{E}>"),
    shaped("4", "ibx", "E", "%r = vector.reduction <{add|mul|and|or|xor|minsi|maxsi|minui|maxui}>, {a}, {e} : {T} into {E}"),
    shaped("4", "i", "E", "%t1 = vector.insert %true, {m}[{0|3}] : i1 into vector<4xi1>
        %r = vector.mask %t1 { vector.reduction <{add|mul|and|or|xor|minsi|maxsi|minui|maxui}>, {a} : {T} into {E} } : vector<4xi1> -> {E}"),
    shaped("4", "f", "E", "%r = vector.reduction <{minimumf|maximumf}>, {a} : {T} into {E}"),
    shaped("4", "b", "T", "%r = vector.create_mask {x} : {T}"),
    shaped("4", "x", "T", "%t1 = vector.step : {T}\n %r = arith.muli %t1, {a} : {T}"),
    shaped("2x4", "ibxf", "4", "%r = vector.extract {a}[{0|1}] : vector<4x{E}> from {T}"),
    shaped("2x4", "ibxf", "T", "%t1 = vector.transpose {a}, [1, 0] : {T} to vector<4x2x{E}>\n %r = vector.shape_cast %t1 : vector<4x2x{E}> to {T}"),
    shaped("2x4", "ibxf", "T", "%t1 = vector.extract_strided_slice {a} {offsets = [0, {0|1|2}], sizes = [2, 2], strides = [1, 1]} : {T} to vector<2x2x{E}>
        %r = vector.insert_strided_slice %t1, {a} {offsets = [0, {0|1|2}], strides = [1, 1]} : vector<2x2x{E}> into {T}"),
    shaped("2x4", "i", "4", "%t1 = vector.extract {a}[0] : vector<4x{E}> from {T}
        %r = vector.multi_reduction <{add|mul|xor|minsi|maxui}>, {a}, %t1 [0] : {T} to vector<4x{E}>"),
    shaped("2x4", "i", "T", "%t1 = vector.from_elements {e}, {e} : vector<2x{E}>\n %t2 = vector.extract {a}[1] : vector<4x{E}> from {T}
        %r = vector.outerproduct %t1, %t2, {a} : vector<2x{E}>, vector<4x{E}>"),
    // Memory. `%table` has 16 integers of 64 bits.
    shaped("", "x", "T", "%t1 = arith.remui {a}, {=16} : index\n %t2 = memref.load %table[%t1] : memref<?xi64>\n %r = arith.index_cast %t2 : i64 to index"),
    shaped("4", "x", "T", "%t1 = arith.remui {x}, %c20 : index\n %t2 = arith.index_cast {e} : index to i64
        %t3 = vector.transfer_read %table[%t1], %t2 : memref<?xi64>, vector<4xi64>\n %r = arith.index_cast %t3 : vector<4xi64> to {T}"),
    shaped("4", "x", "T", "%t1 = arith.remui {a}, {=12} : {T}\n %t2 = arith.index_cast {a} : {T} to vector<4xi64>
        %t3 = vector.gather %table[%c4][%t1], {m}, %t2 : memref<?xi64>, {T}, vector<4xi1>, vector<4xi64> into vector<4xi64>
        %r = arith.index_cast %t3 : vector<4xi64> to {T}"),
];
