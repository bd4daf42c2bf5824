//! A whole module of PTX: its variables, functions and kernels.

use lowtide_dialects::builtin;
use lowtide_ir::{Attr, Builder, Context, Loc, Module, Name, Result, Type, ValueId, ensure};
use lowtide_targets::llvm::{self, Linkage};
use lowtide_targets::nvvm;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::emit::{Emitter, Symbol};
use crate::flow;
use crate::instructions::space_named;
use crate::lex::{Lexer, Token};
use crate::parse::{Home, Parser, Signature};
use crate::syntax::{Body, RegisterId, Variable};

/// PTX, with the name of its file unless it is the context's own source.
#[derive(Clone, Copy)]
pub struct Text<'t> {
    pub text: &'t str,
    pub file: Option<&'t str>,
}

/// A kernel that is to take the arguments of its source, in place of the bytes that PTX declares.
pub struct Entry {
    pub name: String,
    /// Each with whether it points to the value.
    pub parameters: Vec<(Type, bool)>,
}

pub fn is_ptx(text: &str) -> bool {
    Lexer::new(text).token == Token::Word(".version")
}

/// The chip that `.target` names.
pub fn target(text: &str) -> Option<&str> {
    let mut lexer = Lexer::new(text);
    let [_, _, Token::Word(".target"), Token::Word(chip)] = [(); 4].map(|()| lexer.advance()) else {
        return None;
    };
    Some(chip)
}

struct Function<'t> {
    name: &'t str,
    loc: Loc,
    is_kernel: bool,
    parameters: Vec<(Variable<'t>, RegisterId)>,
    result: Option<(Variable<'t>, RegisterId)>,
    attributes: Vec<(Name, Attr)>,
    body: Option<Body<'t>>,
}

pub fn read(cx: &Context, source: Text<'_>, entry: Option<&Entry>) -> Result<Module> {
    let mut parser =
        Parser::new(cx, source.text, source.file.map_or(Home::Source, |file| Home::File(cx.name(file))));
    let loc = parser.loc();
    parser.files = files(cx, source.text);
    let mut variables = Vec::new();
    let mut functions = Vec::new();
    while parser.lexer.token != Token::End {
        let line = parser.lexer.line;
        let at = parser.loc();
        match parser.word()? {
            ".address_size" => {
                ensure!(parser.integer()? == 64, at, "only PTX with addresses of 64 bits is supported")
            }
            ".version" | ".target" | ".file" | ".pragma" => parser.lexer.skip_line(line),
            ".section" => while !matches!(parser.lexer.advance(), Token::Mark('}') | Token::End) {},
            ".visible" | ".extern" | ".weak" | ".common" => {}
            kind @ (".entry" | ".func") => functions.push(function(&mut parser, kind == ".entry")?),
            space @ (".global" | ".const" | ".shared") => {
                let like = parser.declaration(&space[1..])?;
                variables.push(parser.declarator(&like)?);
                parser.expect(';')?;
            }
            other => {
                return Err(at.error(format_args!("'{other}' is not supported at the top of a PTX module")));
            }
        }
    }

    let mut members = lowtide_ir::Body::default();
    let mut b = Builder { loc, ..Builder::new(cx, &mut members) };
    let (region, block) = b.new_region(&[]);
    b.enter(block);
    let mut symbols = FxHashMap::default();
    let mut defined = FxHashSet::default();
    let mut define = |name: &str, loc: Loc| {
        ensure!(defined.insert(name.to_owned()), loc, "this name is taken");
        Ok(cx.name(name))
    };
    for variable in &variables {
        let name = define(variable.name, variable.loc)?;
        symbols.insert(variable.name.into(), define_variable(&mut b, variable, name));
    }
    for function in &functions {
        if function.body.is_some() {
            define(function.name, function.loc)?;
        }
        let parameters = function.parameters.iter().map(|parameter| parameter.0.held_as(cx)).collect();
        let result = function.result.as_ref().map(|result| result.0.held_as(cx));
        symbols.insert(function.name.into(), Symbol::Function(parameters, result));
    }
    for function in &functions {
        let mut own = FxHashMap::default();
        let variables = function.body.iter().flat_map(|body| &body.variables);
        for variable in variables.filter(|variable| variable.space == "shared") {
            ensure!(!own.contains_key(variable.name), variable.loc, "this name is taken");
            // Only this function sees it, so the module may have another of its name.
            let name = define(variable.name, variable.loc)
                .or_else(|_| define(&format!("{}.{}", function.name, variable.name), variable.loc))?;
            own.insert(variable.name.into(), define_variable(&mut b, variable, name));
        }
        define_function(&mut b, function, own, &symbols, entry.filter(|entry| entry.name == function.name))?;
    }
    let mut body = lowtide_ir::Body::default();
    let mut b = Builder { loc, ..Builder::new(cx, &mut body) };
    let root = b.op(builtin::Module::def()).regions(&[region]).nested(Some(Box::new(members))).emit();
    Ok(Module { body, root })
}

/// They are declared after the code that names them.
fn files(cx: &Context, text: &str) -> FxHashMap<u64, Name> {
    let file = |line: &str| {
        let mut lexer = Lexer::new(line.trim_start().strip_prefix(".file")?);
        let [Token::Number(number), Token::Text(name)] = [(); 2].map(|()| lexer.advance()) else {
            return None;
        };
        Some((number.parse().ok()?, cx.name(name)))
    };
    text.lines().filter_map(file).collect()
}

fn function<'t>(parser: &mut Parser<'_, 't>, is_kernel: bool) -> Result<Function<'t>> {
    let cx = parser.cx;
    parser.begin();
    let mut results = parser.results()?;
    let Signature { name, loc, parameters, directives } = parser.signature()?;
    ensure!(results.len() < 2, loc, "a function with several results is not supported");
    let mut declare = |variable| {
        let register = parser.declare_variable(&variable);
        (variable, register)
    };
    let result = results.pop().map(&mut declare);
    let parameters = parameters.into_iter().map(declare).collect();
    let mut attributes: Vec<_> = is_kernel.then(|| (cx.name(nvvm::KERNEL), Attr::UNIT)).into_iter().collect();
    for (directive, sizes) in directives {
        let names = [
            (".reqntid", "nvvm.reqntid"),
            (".maxntid", "nvvm.maxntid"),
            (".reqnctapercluster", "nvvm.cluster_dim"),
        ];
        let sizes: Vec<_> = sizes.into_iter().map(|size| i64::from(size as i32)).collect();
        let named = names.into_iter().find(|row| row.0 == directive);
        attributes.extend(named.map(|(_, name)| (cx.name(name), cx.dense_array(Type::I32, &sizes))));
    }
    let body = if parser.lexer.eat(';') {
        None
    } else {
        Some(parser.expect('{').and_then(|()| parser.body(Token::Mark('}')))?)
    };
    Ok(Function { name, loc, is_kernel, parameters, result, attributes, body })
}

fn define_variable(b: &mut Builder<'_>, variable: &Variable<'_>, name: Name) -> Symbol {
    let cx = b.cx;
    let space = space_named(variable.space).unwrap_or_default();
    let mut bytes = variable.bytes.clone();
    // The values that are left out are zero.
    let value = (!bytes.is_empty()).then(|| {
        bytes.resize(variable.size() as usize, 0);
        cx.string(bytes)
    });
    b.loc = variable.loc;
    let global =
        llvm::Global::build(b, name, llvm::array(cx, variable.size(), Type::I8), Linkage::Internal, space);
    let alignment = variable.alignment as i64;
    global.set_attr(llvm::Global::SLOT.value, value).set(llvm::Global::SLOT.alignment, alignment).emit();
    Symbol::Variable(name, space)
}

/// What a caller passes for a kernel's parameter.
fn passed_as(cx: &Context, parameter: &Variable<'_>) -> Type {
    match parameter.count {
        Some(_) => llvm::array(cx, parameter.size(), Type::I8),
        None if parameter.is_pointer => llvm::pointer(cx, 0),
        None => parameter.kind.ty,
    }
}

fn define_function(
    members: &mut Builder<'_>,
    function: &Function<'_>,
    mut locals: FxHashMap<String, Symbol>,
    symbols: &FxHashMap<String, Symbol>,
    entry: Option<&Entry>,
) -> Result<()> {
    let cx = members.cx;
    let Some(code) = &function.body else { return Ok(()) };
    let declared = function.parameters.iter().map(|(parameter, _)| {
        (if function.is_kernel { passed_as(cx, parameter) } else { parameter.held_as(cx) }, false)
    });
    let taken = entry.map_or(declared.collect(), |entry| entry.parameters.clone());
    let count = function.parameters.len();
    ensure!(
        taken.len() == count,
        function.loc,
        "this kernel has {count} parameters, and its source has {}",
        taken.len()
    );
    let types: Vec<_> = taken.iter().map(|parameter| parameter.0).collect();

    let mut body = Box::<lowtide_ir::Body>::default();
    let mut b = Builder { loc: function.loc, ..Builder::new(cx, &mut body) };
    let (region, block) = b.new_region(&types);
    b.enter(block);
    for variable in code.variables.iter().filter(|variable| variable.space == "local") {
        b.loc = variable.loc;
        locals.insert(
            variable.name.into(),
            Symbol::Local(stack_slot(&mut b, llvm::array(cx, variable.size(), Type::I8))),
        );
    }
    b.loc = function.loc;
    let mut values = vec![None; code.registers.len()];
    for (((parameter, register), (ty, is_pointer_to_it)), argument) in
        function.parameters.iter().zip(taken).zip(b.body.arguments(block).to_vec())
    {
        let held = parameter.held_as(cx);
        let loaded = |b: &mut Builder<'_>, address| {
            llvm::Load::build(b, held, address, llvm::Access { alignment: Some(1), ..Default::default() })
        };
        values[*register] = Some(if is_pointer_to_it {
            loaded(&mut b, argument)
        } else if llvm::as_struct(cx, ty).is_some() || llvm::as_array(cx, ty).is_some() {
            let slot =
                stack_slot(&mut b, llvm::structure(cx, &[ty, llvm::array(cx, parameter.size(), Type::I8)]));
            llvm::Store::build(&mut b, argument, slot, Default::default());
            loaded(&mut b, slot)
        } else {
            argument
        });
    }
    let result = function.result.as_ref();
    let kept: Vec<_> = result.iter().map(|result| result.1).collect();
    let mut out = Emitter {
        cx,
        b: &mut b,
        registers: &code.registers,
        parameters: &code.parameters,
        values,
        symbols: [&locals, symbols],
        may_return: true,
    };
    flow::emit(&mut out, &code.instructions, &kept)?;
    flow::leave(&mut out, "ret", &kept);

    let slot = llvm::Func::SLOT;
    let ty = llvm::function(cx, &types, result.map(|result| result.0.held_as(cx)));
    members.loc = function.loc;
    let op = members.op(llvm::Func::def()).regions(&[region]).nested(Some(body));
    let attributes = (!function.attributes.is_empty()).then(|| cx.dict(&function.attributes));
    op.set(slot.sym_name, cx.name(function.name)).set(slot.function_type, ty).attrs(attributes).emit();
    Ok(())
}

pub fn stack_slot(b: &mut Builder<'_>, ty: Type) -> ValueId {
    let one = llvm::Constant::int(b, Type::I32, 1);
    llvm::Alloca::build(b, ty, one, 0, None)
}
