//! From the numbers in debug attributes to the words that the llvm dialect keeps.

use gimli::{DwAte, DwCc, DwLang, DwOp, DwTag};

/// Gives `None` for a number that has no word.
pub type Speller = fn(u64) -> Option<String>;

/// Words in the order of their numbers, from `first` on.
fn nth(prefix: &str, words: &str, first: u64, number: u64) -> Option<String> {
    let word = words.split(' ').nth(number.checked_sub(first)?.try_into().ok()?)?;
    Some([prefix, word].concat())
}

pub fn tag(number: u64) -> Option<String> {
    match number {
        0x4300 => Some("DW_TAG_LLVM_ptrauth_type".into()),
        0x6000 => Some("DW_TAG_LLVM_annotation".into()),
        _ => DwTag(number.try_into().ok()?).static_string().map(String::from),
    }
}

pub fn language(number: u64) -> Option<String> {
    DwLang(number.try_into().ok()?).static_string().map(String::from)
}

pub fn encoding(number: u64) -> Option<String> {
    DwAte(number.try_into().ok()?).static_string().map(String::from)
}

pub fn convention(number: u64) -> Option<String> {
    let own = "vectorcall Win64 X86_64SysV AAPCS AAPCS_VFP IntelOclBicc SpirFunction DeviceKernel Swift PreserveMost \
        PreserveAll X86RegCall M68kRTD PreserveNone";
    nth("DW_CC_LLVM_", own, 0xC0, number)
        .or_else(|| DwCc(number.try_into().ok()?).static_string().map(String::from))
}

pub fn operation(number: u64) -> Option<String> {
    let own =
        "fragment convert tag_offset entry_value implicit_pointer arg extract_bits_sext extract_bits_zext";
    nth("DW_OP_LLVM_", own, 0x1000, number)
        .or_else(|| DwOp(number.try_into().ok()?).static_string().map(String::from))
}

pub fn emission(number: u64) -> Option<String> {
    nth("", "None Full LineTablesOnly DebugDirectivesOnly", 0, number)
}

pub fn name_table(number: u64) -> Option<String> {
    nth("", "Default GNU None Apple", 0, number)
}

/// The words of the bits that are set. In `words`, `-` is a bit that has none.
fn bits(words: &str, first: u32, number: u64) -> impl Iterator<Item = Option<String>> {
    let set = (first..64).filter(move |bit| number >> bit & 1 == 1);
    set.map(move |bit| nth("", words, first.into(), bit.into()).filter(|word| word != "-"))
}

/// The lowest two bits are one number. MLIR has one bit for all kinds of inheritance, and prints each name of it.
pub fn flags(number: u64) -> Option<String> {
    let words = "FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit Prototyped ObjcClassComplete \
        ObjectPointer Vector StaticMember LValueReference RValueReference ExportSymbols \
        SingleInheritance|MultipleInheritance|VirtualInheritance - IntroducedVirtual BitField NoReturn - \
        TypePassByValue TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian AllCallsDescribed";
    let access = nth("", "Private Protected Public", 1, number & 3).map(Some);
    Some(access.into_iter().chain(bits(words, 2, number)).collect::<Option<Vec<_>>>()?.join("|"))
}

pub fn subprogram_flags(number: u64) -> Option<String> {
    let words = "Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram Deleted - ObjCDirect";
    Some(bits(words, 0, number).collect::<Option<Vec<_>>>()?.join("|"))
}

#[test]
fn numbers_become_words() {
    assert_eq!(flags(3 | 1 << 6 | 1 << 29).unwrap(), "Public|Artificial|AllCallsDescribed");
    assert_eq!(subprogram_flags(24).unwrap(), "Definition|Optimized");
    assert_eq!(convention(0xC7).unwrap(), "DW_CC_LLVM_DeviceKernel");
    assert_eq!([operation(6), operation(0x1005)].map(Option::unwrap), ["DW_OP_deref", "DW_OP_LLVM_arg"]);
    assert_eq!([flags(1 << 17), subprogram_flags(1 << 40), tag(1 << 20), emission(4)], [const { None }; 4]);
}
