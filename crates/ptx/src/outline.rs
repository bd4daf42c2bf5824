//! What a launch must know of each kernel. It reads no instruction and no initial value, so it also takes PTX that
//! the executor would not.

use std::sync::LazyLock;

use lowtide_ir::{Context, Result, Source, Workers};
use lowtide_syntax::Registry;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lex::Token;
use crate::parse::{Home, Parser, Signature};
use crate::syntax::Variable;

pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// From `.maxntid`.
    pub largest_block: Option<[u32; 3]>,
    /// From `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// Those of the variables that it can reach, without the dynamic part.
    pub shared_bytes: u64,
}

pub struct Parameter {
    pub offset: u64,
    pub size: u64,
    pub is_pointer: bool,
}

/// A function's own shared variables and the names in its body, or a shared variable of the module.
#[derive(Default)]
struct Reach<'t> {
    variables: Vec<Variable<'t>>,
    names: Vec<&'t str>,
}

/// The kernels, in order. An error starts with its line.
pub fn kernels(text: &str) -> Result<Vec<Kernel>, String> {
    static NO_DIALECTS: LazyLock<Registry> = LazyLock::new(Registry::default);
    let cx = Context::new(Source::new("", ""), &*NO_DIALECTS, Workers::default());
    let mut parser = Parser::new(&cx, text, Home::Inline(lowtide_ir::Loc::UNKNOWN));
    read(&mut parser).map_err(|error| format!("line {}: {}", parser.lexer.line, error.message()))
}

fn read(parser: &mut Parser<'_, '_>) -> Result<Vec<Kernel>> {
    let mut symbols = FxHashMap::default();
    let mut entries = Vec::new();
    loop {
        let name = match parser.lexer.advance() {
            Token::End => return Ok(entries.iter().map(|entry| kernel(entry, &symbols)).collect()),
            Token::Word(".extern") => {
                parser.lexer.skip_statement();
                continue;
            }
            Token::Word(".shared") => {
                for variable in shared_variables(parser)? {
                    symbols.insert(variable.name, Reach { variables: vec![variable], names: Vec::new() });
                }
                continue;
            }
            Token::Word(".entry") => {
                let signature = parser.signature()?;
                let name = signature.name;
                entries.extend((parser.lexer.token != Token::Mark(';')).then_some(signature));
                name
            }
            Token::Word(".func") => {
                parser.results()?;
                let name = parser.word()?;
                // Its last parameter may have no size.
                while !matches!(parser.lexer.token, Token::Mark('{' | ';') | Token::End) {
                    if parser.lexer.advance() == Token::Word(".pragma") {
                        parser.lexer.skip_statement();
                    }
                }
                name
            }
            _ => continue,
        };
        if !parser.lexer.eat(';') {
            symbols.insert(name, body(parser)?);
        }
    }
}

fn shared_variables<'t>(parser: &mut Parser<'_, 't>) -> Result<Vec<Variable<'t>>> {
    let like = parser.declaration("shared")?;
    let mut variables = vec![parser.declarator(&like)?];
    while parser.lexer.eat(',') {
        variables.push(parser.declarator(&like)?);
    }
    Ok(variables)
}

fn body<'t>(parser: &mut Parser<'_, 't>) -> Result<Reach<'t>> {
    parser.expect('{')?;
    let mut reach = Reach::default();
    let mut depth = 1usize;
    while depth > 0 {
        match parser.lexer.advance() {
            Token::Mark('{') => depth += 1,
            Token::Mark('}') => depth -= 1,
            Token::Word(".shared") => reach.variables.extend(shared_variables(parser)?),
            Token::Word(name) if !name.contains('.') => reach.names.push(name),
            Token::End => return Err(parser.expected("'}'")),
            _ => {}
        }
    }
    Ok(reach)
}

/// Gives the offset of a variable that follows those up to `end`, and moves that.
fn place(variable: &Variable<'_>, end: &mut u64) -> u64 {
    let offset = end.next_multiple_of(variable.alignment);
    *end = offset + variable.size();
    offset
}

fn shared_bytes(kernel: &str, symbols: &FxHashMap<&str, Reach<'_>>) -> u64 {
    let mut seen = FxHashSet::from_iter([kernel]);
    let mut pending = vec![&symbols[kernel]];
    let mut end = 0;
    while let Some(reach) = pending.pop() {
        reach.variables.iter().for_each(|variable| _ = place(variable, &mut end));
        pending
            .extend(reach.names.iter().filter_map(|&name| symbols.get(name).filter(|_| seen.insert(name))));
    }
    end
}

fn kernel(signature: &Signature<'_>, symbols: &FxHashMap<&str, Reach<'_>>) -> Kernel {
    let mut end = 0;
    let parameter = |variable: &Variable<'_>| Parameter {
        offset: place(variable, &mut end),
        size: variable.size(),
        is_pointer: variable.is_pointer,
    };
    let block = |directive| {
        let (_, sizes) = signature.directives.iter().find(|own| own.0 == directive)?;
        Some([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size.try_into().unwrap_or(u32::MAX))))
    };
    Kernel {
        name: signature.name.into(),
        parameters: signature.parameters.iter().map(parameter).collect(),
        largest_block: block(".maxntid"),
        required_block: block(".reqntid"),
        shared_bytes: shared_bytes(signature.name, symbols),
    }
}

#[test]
fn a_kernel_has_the_shared_variables_of_what_it_calls() {
    let text = ".shared .b8 a[3], unused[64]; .extern .shared .b8 dynamic[];
        .global .u64 table[] = {generic(f)};
        .func .attribute(.unified(1, 2)) (.param .b32 r) f(.param .b8 rest[]) .pragma \"x\"; { mov.u32 %r, a; }
        .entry k(.param .u8 x, .param .texref t) { .shared .v4 .f32 own; { call f; } mov.u32 %r, dynamic; }";
    let [kernel] = &kernels(text).unwrap()[..] else { panic!("not one kernel") };
    assert_eq!((kernel.shared_bytes, kernel.parameters[1].offset), (19, 8));
    let error = kernels(".entry k(\n.param x)").err().unwrap();
    assert_eq!(error, "line 2: expected a type in PTX, and found 'x'");
}
