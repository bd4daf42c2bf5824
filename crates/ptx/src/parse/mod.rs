//! From tokens to the statements of one function or fragment.

mod declarations;
mod jump_tables;
mod operands;

pub use declarations::Signature;
use lowtide_ir::{Context, Diagnostic, FilePosition, Loc, Location, Name, Result, Type, ensure};
pub use operands::literal_bits;
use rustc_hash::FxHashMap;

use crate::DEEPEST;
use crate::lex::{Lexer, Token};
use crate::syntax::{Body, Instruction, Kind, Operand, RegisterId, Variable};

/// Where a text is.
#[derive(Clone, Copy)]
pub enum Home {
    /// It is the context's source.
    Source,
    File(Name),
    /// In an op.
    Inline(Loc),
}

#[derive(Default)]
struct Scope<'t> {
    registers: FxHashMap<&'t str, RegisterId>,
    /// `%r<8>` declares `%r0` to `%r7`. Each gets its number when it is first used.
    families: FxHashMap<&'t str, (u64, Type)>,
    labels: FxHashMap<&'t str, usize>,
    /// The branches in it whose labels are not found yet.
    branches: Vec<(usize, &'t str)>,
}

pub struct Parser<'c, 't> {
    pub cx: &'c Context,
    pub lexer: Lexer<'t>,
    home: Home,
    pub files: FxHashMap<u64, Name>,
    /// What the last `.loc` said.
    origin: Option<lowtide_ir::Attr>,
    scopes: Vec<Scope<'t>>,
    body: Body<'t>,
    jump_tables: FxHashMap<&'t str, Vec<&'t str>>,
    /// How many branches the uses of those have become.
    table_branches: usize,
}

impl<'c, 't> Parser<'c, 't> {
    pub fn new(cx: &'c Context, text: &'t str, home: Home) -> Self {
        let lexer = Lexer::new(text);
        Self {
            cx,
            lexer,
            home,
            files: FxHashMap::default(),
            origin: None,
            scopes: Vec::new(),
            body: Body::default(),
            jump_tables: FxHashMap::default(),
            table_branches: 0,
        }
    }

    fn position(&self, file: Name, line: u32, column: u32) -> lowtide_ir::Attr {
        self.cx.location(Location::File { start: FilePosition { file, line, column }, end: None })
    }

    /// That of the current token.
    pub fn loc(&self) -> Loc {
        match self.home {
            Home::Source => Loc::at(self.lexer.offset),
            Home::File(file) => {
                Loc::UNKNOWN.with_written(self.position(file, self.lexer.line, self.lexer.column()))
            }
            Home::Inline(loc) => loc,
        }
    }

    pub fn expected(&self, wanted: &str) -> Diagnostic {
        let found = match self.lexer.token {
            Token::Word(text) | Token::Number(text) => format!("'{text}'"),
            Token::Text(_) => "a string".into(),
            Token::Mark(mark) => format!("'{}'", mark.escape_debug()),
            Token::End => "its end".into(),
        };
        self.loc().error(format_args!("expected {wanted} in PTX, and found {found}"))
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.lexer.eat(mark) { Ok(()) } else { Err(self.expected(&format!("'{mark}'"))) }
    }

    pub fn word(&mut self) -> Result<&'t str> {
        let Token::Word(word) = self.lexer.token else { return Err(self.expected("a name")) };
        self.lexer.advance();
        Ok(word)
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Operand::Int(value) => Ok(value),
            _ => Err(self.expected("an integer")),
        }
    }

    /// Starts a function or a fragment, whose parameters or operands are then declared.
    pub fn begin(&mut self) {
        self.body = Body { registers: vec![Type::I1], ..Body::default() };
        self.scopes = vec![Scope::default()];
        self.origin = None;
    }

    pub fn declare(&mut self, name: &'t str, ty: Type) -> RegisterId {
        self.body.registers.push(ty);
        self.alias(name, self.body.registers.len() - 1)
    }

    pub fn declare_variable(&mut self, variable: &Variable<'t>) -> RegisterId {
        let register = self.declare(variable.name, variable.held_as(self.cx));
        self.body.parameters.extend((variable.space == "param").then_some(register));
        register
    }

    pub fn alias(&mut self, name: &'t str, register: RegisterId) -> RegisterId {
        self.scopes.last_mut().into_iter().for_each(|scope| _ = scope.registers.insert(name, register));
        register
    }

    /// Reads statements up to `last`, which is a closing brace or the end.
    pub fn body(&mut self, last: Token<'t>) -> Result<Body<'t>> {
        while self.lexer.token != last || self.scopes.len() > 1 {
            if self.lexer.eat('{') {
                ensure!(
                    self.scopes.len() < DEEPEST,
                    self.loc(),
                    "this PTX nests past the limit of {DEEPEST} deep"
                );
                self.scopes.push(Scope::default());
            } else if self.scopes.len() > 1 && self.lexer.eat('}') {
                self.close_scope()?;
            } else if !self.lexer.eat(';') {
                self.statement()?;
            }
        }
        self.lexer.advance();
        self.close_scope().map(|()| std::mem::take(&mut self.body))
    }

    fn close_scope(&mut self) -> Result<()> {
        let Some(scope) = self.scopes.pop() else { return Ok(()) };
        for (branch, label) in scope.branches {
            let instruction = &mut self.body.instructions[branch];
            match (scope.labels.get(label), self.scopes.last_mut()) {
                (Some(&target), _) => instruction.target = Some(target),
                (None, Some(outer)) => outer.branches.push((branch, label)),
                (None, None) => {
                    return Err(instruction.loc.error(format_args!("there is no label '{label}'")));
                }
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let line = self.lexer.line;
        let mut loc = self.loc();
        let guard = if self.lexer.eat('@') { Some(self.operand(0)?) } else { None };
        let name = self.word()?;
        let position = self.body.instructions.len();
        if self.lexer.eat(':') {
            if self.lexer.token == Token::Word(".branchtargets") {
                self.lexer.advance();
                return self.jump_table(name);
            }
            self.scopes.last_mut().into_iter().for_each(|scope| _ = scope.labels.insert(name, position));
            return Ok(());
        }
        if let Some(directive) = name.strip_prefix('.') {
            return self.directive(directive, line);
        }
        let operands = if self.lexer.token == Token::Mark(';') { Vec::new() } else { self.operands(0)? };
        self.expect(';')?;
        if let Some(origin) = self.origin.filter(|_| matches!(self.home, Home::Source)) {
            loc = loc.with_written(origin);
        }
        let instruction = Instruction { loc, guard, name, operands, target: None };
        if instruction.opcode() == "brx" {
            return self.indexed_branch(instruction);
        }
        if instruction.opcode() == "bra" {
            let [Operand::Name(label)] = instruction.operands[..] else {
                return Err(loc.error("'bra' takes one label"));
            };
            self.scopes.last_mut().into_iter().for_each(|scope| scope.branches.push((position, label)));
        }
        self.body.instructions.push(instruction);
        Ok(())
    }

    fn directive(&mut self, directive: &'t str, line: u32) -> Result<()> {
        let (space, joined) =
            directive.split_once('.').map_or((directive, None), |(space, ty)| (space, Some(ty)));
        match space {
            "loc" => {
                let [file, source_line, column] = [self.integer()?, self.integer()?, self.integer()?];
                let file = self.files.get(&file).filter(|_| source_line > 0);
                self.origin = file.map(|&file| self.position(file, source_line as u32, column as u32));
                self.lexer.skip_line(line);
            }
            "reg" | "param" | "local" | "shared" => {
                let like = match joined.and_then(|ty| Kind::named(self.cx, ty)) {
                    Some(kind) => Variable {
                        name: "",
                        loc: self.loc(),
                        space,
                        kind,
                        alignment: u64::from(kind.bits.div_ceil(8)),
                        count: None,
                        is_pointer: false,
                        bytes: Vec::new(),
                    },
                    None => self.declaration(space)?,
                };
                self.declarators(&like)?;
            }
            // Pragmas, and the prototypes of indirect calls.
            _ => self.lexer.skip_statement(),
        }
        Ok(())
    }

    fn declarators(&mut self, like: &Variable<'t>) -> Result<()> {
        loop {
            let variable = self.declarator(like)?;
            ensure!(
                variable.space != "reg" || variable.count.is_none(),
                variable.loc,
                "a vector register is not supported"
            );
            if !matches!(variable.space, "reg" | "param") {
                self.body.variables.push(variable);
            } else if self.lexer.eat('<') {
                let family = (self.integer()?, variable.held_as(self.cx));
                self.scopes
                    .last_mut()
                    .into_iter()
                    .for_each(|scope| _ = scope.families.insert(variable.name, family));
                self.expect('>')?;
            } else {
                self.declare_variable(&variable);
            }
            if !self.lexer.eat(',') {
                return self.expect(';');
            }
        }
    }

    fn register(&mut self, name: &'t str) -> Option<RegisterId> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[stem.len()..].parse::<u64>().ok();
        for scope in self.scopes.iter_mut().rev() {
            if let Some(&register) = scope.registers.get(name) {
                return Some(register);
            }
            if let Some(&(_, ty)) =
                scope.families.get(stem).filter(|family| number.is_some_and(|number| number < family.0))
            {
                scope.registers.insert(name, self.body.registers.len());
                self.body.registers.push(ty);
                return Some(self.body.registers.len() - 1);
            }
        }
        None
    }
}
