//! Writes small modules whose `_start` makes calls with constant arguments.

pub const WASI: &str = "wasi_snapshot_preview1";
pub const PINFOLD: &str = "pinfold";

pub const LOOP_FOR_EVER: &[u8] = &[0x03, 0x40, 0x0c, 0, 0x0b];
/// `loop (memory.grow 16) drop br 0 end`
pub const GROW_FOR_EVER: &[u8] = &[0x03, 0x40, 0x41, 16, 0x40, 0, 0x1a, 0x0c, 0, 0x0b];
pub const UNREACHABLE: &[u8] = &[0x00];
pub const LOAD_OUT_OF_BOUNDS: &[u8] = &[0x41, 0x7f, 0x28, 0, 0, 0x1a];
pub const DIVIDE_BY_ZERO: &[u8] = &[0x41, 1, 0x41, 0, 0x6e, 0x1a];
/// Only in a module without imports, where `_start` is function 0.
pub const RECURSE: &[u8] = &[0x10, 0];

pub const MEMORY_BYTES: u32 = 1 << 16;

const I32: u8 = 0x7f;
const I64: u8 = 0x7e;

#[derive(Clone, Copy)]
pub enum Value {
    Word(u32),
    Long(u64),
    /// The word at this address.
    Loaded(u32),
}

#[derive(Default)]
pub struct Module {
    imports: Vec<(&'static str, &'static str, Vec<u8>)>,
    code: Vec<u8>,
    data: Vec<u8>,
}

impl Module {
    pub fn of(code: &[u8]) -> Module {
        Module {
            code: code.to_vec(),
            ..Module::default()
        }
    }

    /// Puts bytes in memory, and gives their address and length.
    pub fn data(&mut self, bytes: impl AsRef<[u8]>) -> [u32; 2] {
        let address = self.data.len() as u32;
        self.data.extend(bytes.as_ref());
        [address, bytes.as_ref().len() as u32]
    }

    /// The address of an I/O vector for this buffer.
    pub fn vector(&mut self, buffer: [u32; 2]) -> u32 {
        self.data(buffer.map(u32::to_le_bytes).as_flattened())[0]
    }

    /// Makes a call, and leaves its result on the stack.
    pub fn call_with(
        &mut self,
        from: &'static str,
        name: &'static str,
        arguments: &[Value],
    ) -> &mut Module {
        let mut parameters = Vec::new();
        for argument in arguments {
            let (kind, operator, value) = match *argument {
                Value::Word(word) | Value::Loaded(word) => (I32, 0x41, word.cast_signed().into()),
                Value::Long(long) => (I64, 0x42, long.cast_signed()),
            };
            parameters.push(kind);
            self.code.extend([vec![operator], signed(value)].concat());
            if let Value::Loaded(_) = argument {
                self.code.extend([0x28, 0, 0]);
            }
        }
        let signature = [vec![0x60], sized(&parameters), sized(&[I32])].concat();
        self.invoke(from, name, signature)
    }

    pub fn call(&mut self, from: &'static str, name: &'static str, words: &[u32]) -> &mut Module {
        let arguments: Vec<_> = words.iter().copied().map(Value::Word).collect();
        self.call_with(from, name, &arguments)
    }

    /// Opens a path in the current directory for reading.
    pub fn open(&mut self, [path, length]: [u32; 2], out: u32) -> &mut Module {
        use Value::{Long, Word};
        let arguments = [
            Word(3),
            Word(1),
            Word(path),
            Word(length),
            Word(0),
            Long(2),
            Long(0),
            Word(0),
            Word(out),
        ];
        self.call_with(WASI, "path_open", &arguments)
    }

    pub fn ignore(&mut self) -> &mut Module {
        self.code.push(0x1a);
        self
    }

    /// Exits with the last result.
    pub fn exit(&mut self) -> &mut Module {
        self.invoke(WASI, "proc_exit", vec![0x60, 1, I32, 0])
    }

    fn invoke(
        &mut self,
        from: &'static str,
        name: &'static str,
        signature: Vec<u8>,
    ) -> &mut Module {
        let import = (from, name, signature);
        if !self.imports.contains(&import) {
            self.imports.push(import.clone());
        }
        let index = self.imports.iter().position(|other| *other == import);
        self.code
            .extend([vec![0x10], unsigned(index.unwrap())].concat());
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let start = unsigned(self.imports.len());
        let signatures = self.imports.iter().map(|import| import.2.clone());
        let imports = (self.imports.iter().enumerate()).map(|(index, (from, name, _))| {
            [
                sized(from.as_bytes()),
                sized(name.as_bytes()),
                vec![0],
                unsigned(index),
            ]
            .concat()
        });
        let exports = [
            [sized(b"memory"), vec![2, 0]].concat(),
            [sized(b"_start"), vec![0], start.clone()].concat(),
        ];
        [
            b"\0asm\x01\0\0\0".to_vec(),
            section(1, signatures.chain([vec![0x60, 0, 0]])),
            section(2, imports),
            section(3, [start]),
            section(5, [vec![0, 1]]),
            section(7, exports),
            section(10, [sized(&[&[0], &self.code[..], &[0x0b]].concat())]),
            section(11, [[vec![0, 0x41, 0, 0x0b], sized(&self.data)].concat()]),
        ]
        .concat()
    }
}

/// A module that does nothing, with tables of these sizes and this many memories.
pub fn holding(tables: &[usize], memories: usize) -> Vec<u8> {
    let table = |size: &usize| [vec![0x70, 0], unsigned(*size)].concat();
    [
        b"\0asm\x01\0\0\0".to_vec(),
        section(1, [vec![0x60, 0, 0]]),
        section(3, [vec![0]]),
        section(4, tables.iter().map(table)),
        section(5, vec![vec![0, 1]; memories]),
        section(7, [[sized(b"_start"), vec![0, 0]].concat()]),
        section(10, [sized(&[0, 0x0b])]),
    ]
    .concat()
}

/// A component that makes this many instances of one module, whose `run` succeeds.
pub fn component_of_instances(count: usize) -> Vec<u8> {
    let module = [
        b"\0asm\x01\0\0\0".to_vec(),
        section(1, [vec![0x60, 0, 1, I32]]),
        section(3, [vec![0]]),
        section(7, [[sized(b"run"), vec![0, 0]].concat()]),
        section(10, [sized(&[0, 0x41, 0, 0x0b])]),
    ];
    let export = |name: &[u8], sort| [vec![0], sized(name), vec![sort, 0]].concat();
    [
        b"\0asm\x0d\0\x01\0".to_vec(),
        [vec![1], sized(&module.concat())].concat(),
        section(2, vec![vec![0, 0, 0]; count]),
        // The first instance's `run`, lifted to `func() -> result` and exported as the command's.
        section(6, [[vec![0, 0, 1, 0], sized(b"run")].concat()]),
        section(7, [vec![0x6a, 0, 0], vec![0x40, 0, 0, 0]]),
        section(8, [vec![0, 0, 0, 0, 1]]),
        section(5, [[vec![1, 1], export(b"run", 1)].concat()]),
        section(11, [[export(b"wasi:cli/run@0.2.0", 5), vec![0]].concat()]),
    ]
    .concat()
}

fn section(id: u8, items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let items: Vec<_> = items.into_iter().collect();
    [
        vec![id],
        sized(&[unsigned(items.len()), items.concat()].concat()),
    ]
    .concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&unsigned(bytes.len()), bytes].concat()
}

/// A signed encoding of a number that is not negative is also an unsigned one.
fn unsigned(value: usize) -> Vec<u8> {
    signed(value as i64)
}

fn signed(value: i64) -> Vec<u8> {
    let low = (value & 0x7f) as u8;
    match value {
        -64..64 => vec![low],
        _ => [vec![low | 0x80], signed(value >> 7)].concat(),
    }
}
