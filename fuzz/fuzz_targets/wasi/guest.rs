//! One module, compiled once, that loads its memory from stdin and makes the calls listed there.

/// Where stdin is loaded. The first word is the address at which the records end.
pub const IMAGE: u32 = 16;
/// Each record is the index of an import and then its arguments, in slots of eight bytes.
pub const RECORDS: u32 = 8192;
pub const RECORD_BYTES: u32 = 96;
pub const MEMORY_BYTES: u32 = 1 << 16;

const I32: u8 = 0x7f;
const I64: u8 = 0x7e;
const FUNCTION: u8 = 0x60;

const NO_RESULT: u8 = 0x40;
const LOOP: u8 = 0x03;
const IF: u8 = 0x04;
const END: u8 = 0x0b;
const BR_IF: u8 = 0x0d;
const CALL: u8 = 0x10;
const DROP: u8 = 0x1a;
const GET: u8 = 0x20;
const SET: u8 = 0x21;
const TEE: u8 = 0x22;
const LOAD_I32: u8 = 0x28;
const LOAD_I64: u8 = 0x29;
const CONST: u8 = 0x41;
const EQUAL: u8 = 0x46;
const LESS: u8 = 0x49;
const ADD: u8 = 0x6a;

/// The locals: the address of the current record, and the end of them all.
const AT: u8 = 0;
const LAST: u8 = 1;

fn parameters(kinds: &str) -> Vec<u8> {
    let types = kinds.chars().flat_map(|kind| match kind {
        'p' | 'v' | 'b' => vec![I32, I32],
        'L' => vec![I64],
        _ => vec![I32],
    });
    types.collect()
}

fn code(imports: &[(&str, &str, &str)]) -> Vec<u8> {
    let constant = |value: u32| [vec![CONST], number(value as usize)].concat();
    let call = |index| [vec![CALL], number(index), vec![DROP]].concat();
    let fd_read = imports.iter().position(|it| it.1 == "fd_read").unwrap();
    let mut code = vec![vec![1, 2, I32]];
    code.extend([0, 0, 1, 8].map(constant));
    code.extend([
        call(fd_read),
        constant(IMAGE),
        vec![LOAD_I32, 0, 0, SET, LAST],
    ]);
    code.extend([constant(RECORDS), vec![SET, AT, LOOP, NO_RESULT]]);
    for (index, (_, _, kinds)) in imports.iter().enumerate() {
        code.extend([
            vec![GET, AT, LOAD_I32, 0, 0],
            constant(index as u32),
            vec![EQUAL, IF, NO_RESULT],
        ]);
        for (slot, parameter) in (1..).zip(parameters(kinds)) {
            let load = if parameter == I64 { LOAD_I64 } else { LOAD_I32 };
            code.push(vec![GET, AT, load, 0, slot * 8]);
        }
        code.extend([call(index), vec![END]]);
    }
    code.extend([vec![GET, AT], constant(RECORD_BYTES)]);
    code.push(vec![ADD, TEE, AT, GET, LAST, LESS, BR_IF, 0, END, END]);
    code.concat()
}

pub fn module(imports: &[(&str, &str, &str)]) -> Vec<u8> {
    let start = number(imports.len());
    let types = (imports.iter())
        .map(|it| [vec![FUNCTION], sized(&parameters(it.2)), sized(&[I32])].concat());
    let entries = imports.iter().enumerate().map(|(index, (from, name, _))| {
        [
            sized(from.as_bytes()),
            sized(name.as_bytes()),
            vec![0],
            number(index),
        ]
        .concat()
    });
    let exports = [
        [sized(b"memory"), vec![2, 0]].concat(),
        [sized(b"_start"), vec![0], start.clone()].concat(),
    ];
    let stdin_vector = [IMAGE, MEMORY_BYTES - IMAGE].map(u32::to_le_bytes);
    [
        b"\0asm\x01\0\0\0".to_vec(),
        section(1, types.chain([vec![FUNCTION, 0, 0]])),
        section(2, entries),
        section(3, [start]),
        section(5, [vec![0, 1]]),
        section(7, exports),
        section(10, [sized(&code(imports))]),
        section(
            11,
            [[vec![0, CONST, 0, END], sized(stdin_vector.as_flattened())].concat()],
        ),
    ]
    .concat()
}

fn section(id: u8, items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let items: Vec<_> = items.into_iter().collect();
    [
        vec![id],
        sized(&[number(items.len()), items.concat()].concat()),
    ]
    .concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len()), bytes].concat()
}

/// LEB128 that reads the same as signed and as unsigned.
fn number(value: usize) -> Vec<u8> {
    match value {
        ..64 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], number(value >> 7)].concat(),
    }
}
