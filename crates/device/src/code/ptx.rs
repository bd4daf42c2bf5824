//! Reads the `.entry` declarations of PTX, and the shared variables that each can reach.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Argument, KernelInfo};

/// A parameter or a variable.
struct Declared<'a> {
    name: &'a str,
    size: usize,
    alignment: usize,
    is_pointer: bool,
}

#[derive(Default)]
struct Module<'a> {
    shared: FxHashMap<&'a str, Declared<'a>>,
    bodies: FxHashMap<&'a str, &'a [&'a str]>,
    kernels: Vec<KernelInfo>,
}

pub fn kernels(text: &str) -> Result<Vec<KernelInfo>, String> {
    let tokens = tokens(text);
    let [".version", _, ".target", chip, rest @ ..] = &tokens[..] else {
        return Err("it is neither an AMD code object nor PTX".into());
    };
    let mut module = Module::default();
    module.read(rest).ok_or("a declaration in the PTX is damaged")?;
    let finish = |kernel: &KernelInfo| KernelInfo {
        chip: chip.to_string(),
        workgroup_bytes: module.shared_bytes(&kernel.name),
        ..kernel.clone()
    };
    Ok(module.kernels.iter().map(finish).collect())
}

/// Words, with their dots, and single marks. Comments and strings are dropped.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}');
        let Some(first) = text.chars().next() else { return tokens };
        let dropped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")];
        if let Some((rest, end)) =
            dropped.iter().find_map(|(start, end)| Some((text.strip_prefix(start)?, end)))
        {
            text = rest.split_once(end).map_or("", |(_, rest)| rest);
        } else {
            let length = text.find(|c| !is_word(c)).unwrap_or(text.len()).max(first.len_utf8());
            tokens.push(&text[..length]);
            text = &text[length..];
        }
    }
}

/// What is inside the bracket that starts `tokens`, and what follows it.
fn bracketed<'a>(tokens: &'a [&'a str]) -> Option<(&'a [&'a str], &'a [&'a str])> {
    let mut depth = 0;
    let end = tokens.iter().position(|&token| {
        depth += i64::from(matches!(token, "(" | "{")) - i64::from(matches!(token, ")" | "}"));
        depth == 0
    })?;
    Some((tokens.get(1..end)?, &tokens[end + 1..]))
}

fn number<T: TryFrom<u64>>(token: &str) -> Option<T> {
    let (digits, radix) = token.strip_prefix("0x").map_or((token, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()?.try_into().ok()
}

/// Reads such as `.param .align 16 .b8 name[32]`, up to the end or a semicolon.
fn declared<'a>(tokens: &[&'a str]) -> Option<Declared<'a>> {
    let (mut name, mut element, mut count, mut alignment, mut is_pointer) = (None, None, 1usize, None, false);
    let mut tokens = tokens.iter().copied().take_while(|&token| token != ";");
    while let Some(token) = tokens.next() {
        if token == "[" {
            count = count.checked_mul(tokens.next().and_then(number).unwrap_or(0))?;
        } else if let Some(directives) = token.strip_prefix('.') {
            for directive in directives.split('.') {
                match directive {
                    "ptr" => is_pointer = true,
                    // After `.ptr` it is the alignment of what is pointed at.
                    "align" => {
                        alignment =
                            Some(number::<usize>(tokens.next()?)?).filter(|_| !is_pointer).or(alignment)
                    }
                    "v2" | "v4" | "v8" => element = number::<usize>(&directive[1..]),
                    _ => {
                        if let Some(bytes) = type_bytes(directive) {
                            element = Some(element.unwrap_or(1usize).checked_mul(bytes)?);
                        }
                    }
                }
            }
        } else {
            name = name.or(Some(token));
        }
    }
    let element = element?;
    let (size, alignment) = (element.checked_mul(count)?, alignment.unwrap_or(element).max(1));
    Some(Declared { name: name?, size, alignment, is_pointer })
}

fn type_bytes(name: &str) -> Option<usize> {
    match name {
        "f16x2" | "bf16x2" => Some(4),
        "texref" | "samplerref" | "surfref" => Some(8),
        _ => Some(number::<usize>(name.trim_start_matches(['b', 'f', 's', 'u']))? / 8),
    }
}

impl<'a> Module<'a> {
    fn read(&mut self, mut tokens: &'a [&'a str]) -> Option<()> {
        loop {
            tokens = match tokens {
                [] => return Some(()),
                // That is the dynamic part.
                [".extern", ".shared", rest @ ..] => rest,
                [".shared", rest @ ..] => {
                    self.shared.extend(declared(rest).map(|variable| (variable.name, variable)));
                    rest
                }
                [kind @ (".entry" | ".func"), rest @ ..] => self.read_function(*kind == ".entry", rest)?,
                [_, rest @ ..] => rest,
            }
        }
    }

    /// Returns what follows the function.
    fn read_function(&mut self, is_kernel: bool, mut tokens: &'a [&'a str]) -> Option<&'a [&'a str]> {
        while let [".attribute", rest @ ..] | rest @ ["(", ..] = tokens {
            tokens = bracketed(rest)?.1;
        }
        let (&name, rest) = tokens.split_first()?;
        let (parameters, rest) = if rest.first() == Some(&"(") { bracketed(rest)? } else { (&[][..], rest) };
        let is_end = |(at, token): (usize, &&str)| {
            *token == "{" || (*token == ";" && !rest[..at].ends_with(&[".pragma"]))
        };
        let (directives, rest) = rest.split_at(rest.iter().enumerate().position(is_end)?);
        if rest[0] == ";" {
            return Some(rest);
        }
        let (body, rest) = bracketed(rest)?;
        self.bodies.insert(name, body);
        if is_kernel {
            self.kernels.push(kernel(name, parameters, directives)?);
        }
        Some(rest)
    }

    fn shared_bytes(&self, kernel: &str) -> usize {
        let (mut seen, mut pending, mut bytes) = (FxHashSet::from_iter([kernel]), vec![kernel], 0usize);
        let mut place = |variable: &Declared| {
            let start = bytes.checked_next_multiple_of(variable.alignment).unwrap_or(usize::MAX);
            bytes = start.saturating_add(variable.size);
        };
        while let Some(name) = pending.pop() {
            self.shared.get(name).into_iter().for_each(&mut place);
            let body = self.bodies.get(name).copied().unwrap_or_default();
            for (position, &token) in body.iter().enumerate() {
                if token == ".shared" {
                    declared(&body[position..]).iter().for_each(&mut place);
                } else if (self.shared.contains_key(token) || self.bodies.contains_key(token))
                    && seen.insert(token)
                {
                    pending.push(token);
                }
            }
        }
        bytes
    }
}

fn kernel(name: &str, parameters: &[&str], directives: &[&str]) -> Option<KernelInfo> {
    let (mut arguments, mut end) = (Vec::new(), 0usize);
    for parameter in parameters.split(|&token| token == ",").filter(|tokens| !tokens.is_empty()) {
        let Declared { size, alignment, is_pointer, .. } = declared(parameter)?;
        let offset = end.checked_next_multiple_of(alignment)?;
        end = offset.checked_add(size)?;
        arguments.push(Argument { offset, size, is_pointer });
    }
    let sizes = |directive| {
        let after = &directives[directives.iter().position(|&token| token == directive)? + 1..];
        let mut sizes = after.iter().filter(|&&token| token != ",").map_while(|token| number(token)).fuse();
        Some([(); 3].map(|()| sizes.next().unwrap_or(1)))
    };
    let required_block = sizes(".reqntid");
    let max_threads =
        sizes(".maxntid").or(required_block).map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul));
    Some(KernelInfo { name: name.into(), arguments, max_threads, required_block, ..KernelInfo::default() })
}
