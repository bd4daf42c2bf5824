//! DWARF's words and LLVM's debug flags, as kinds of property. They are kept as text.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, ByteSlice, Context, Name};

const TAGS: &str = "array_type class_type entry_point enumeration_type formal_parameter imported_declaration label \
    lexical_block member pointer_type reference_type compile_unit string_type structure_type subroutine_type typedef \
    union_type unspecified_parameters variant common_block common_inclusion inheritance inlined_subroutine module \
    ptr_to_member_type set_type subrange_type with_stmt access_declaration base_type catch_block const_type constant \
    enumerator file_type friend namelist namelist_item packed_type subprogram template_type_parameter \
    template_value_parameter thrown_type try_block variant_part variable volatile_type dwarf_procedure restrict_type \
    interface_type namespace imported_module unspecified_type partial_unit imported_unit condition shared_type \
    type_unit rvalue_reference_type template_alias coarray_type generic_subrange dynamic_type atomic_type call_site \
    call_site_parameter skeleton_unit immutable_type null LLVM_ptrauth_type LLVM_annotation";
const LANGUAGES: &str = "C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 \
    Fortran95 PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust \
    C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal C_plus_plus_17 \
    C_plus_plus_20 C17 Fortran18 Ada2005 Ada2012 HIP Assembly C_sharp Mojo GLSL GLSL_ES HLSL OpenCL_CPP \
    CPP_for_OpenCL SYCL Metal Ruby Move Hylo Mips_Assembler";
const ENCODINGS: &str = "address boolean complex_float float signed signed_char unsigned unsigned_char \
    imaginary_float packed_decimal numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII";
const CONVENTIONS: &str = "normal program nocall pass_by_reference pass_by_value LLVM_vectorcall LLVM_Win64 \
    LLVM_X86_64SysV LLVM_AAPCS LLVM_AAPCS_VFP LLVM_IntelOclBicc LLVM_SpirFunction LLVM_DeviceKernel LLVM_Swift \
    LLVM_PreserveMost LLVM_PreserveAll LLVM_X86RegCall LLVM_PreserveNone";
const FLAGS: &str = "Zero Private Protected Public FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit \
    Prototyped ObjcClassComplete ObjectPointer Vector StaticMember LValueReference RValueReference ExportSymbols \
    SingleInheritance MultipleInheritance VirtualInheritance IntroducedVirtual BitField NoReturn TypePassByValue \
    TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian AllCallsDescribed";
const SUBPROGRAM_FLAGS: &str = "Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram Deleted ObjCDirect";

fn is_listed(word: &[u8], list: &str) -> bool {
    list.split(' ').any(|known| known.as_bytes() == word)
}

fn word(cx: &Context, attr: Attr, prefix: &str, list: &str) -> Option<Name> {
    attr.as_name(cx)
        .filter(|&name| cx[name].strip_prefix(prefix.as_bytes()).is_some_and(|word| is_listed(word, list)))
}

fn flags(cx: &Context, attr: Attr, list: &str) -> Option<Name> {
    attr.as_name(cx).filter(|&name| cx[name].split_str("|").all(|flag| is_listed(flag.trim_ascii(), list)))
}

prop_types! {
    DwarfTag: Name = "a DW_TAG", Form::Keyword, |cx, attr| word(cx, attr, "DW_TAG_", TAGS), Str::write;
    Language: Name = "a DW_LANG", Form::Keyword, |cx, attr| word(cx, attr, "DW_LANG_", LANGUAGES), Str::write;
    Encoding: Name = "a DW_ATE", Form::Keyword, |cx, attr| word(cx, attr, "DW_ATE_", ENCODINGS), Str::write;
    DwarfConvention: Name = "a DW_CC", Form::Keyword, |cx, attr| word(cx, attr, "DW_CC_", CONVENTIONS), Str::write;
    EmissionKind: Name = "None, Full, LineTablesOnly or DebugDirectivesOnly", Form::Keyword,
        |cx, attr| word(cx, attr, "", "None Full LineTablesOnly DebugDirectivesOnly"), Str::write;
    NameTableKind: Name = "Default, GNU, None or Apple", Form::Keyword,
        |cx, attr| word(cx, attr, "", "Default GNU None Apple"), Str::write;
    DebugFlags: Name = "debug flags such as \"Public|Artificial\"", Form::Keyword,
        |cx, attr| flags(cx, attr, FLAGS), Str::write;
    SubprogramFlags: Name = "subprogram flags such as \"Definition|Optimized\"", Form::Keyword,
        |cx, attr| flags(cx, attr, SUBPROGRAM_FLAGS), Str::write;
}
