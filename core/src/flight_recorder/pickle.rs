//! Parses a pickle of plain data. Nothing in it is run: every opcode that names or builds an object is refused.
//!
//! A pickle can refer to one value many times, and to itself. So values stay in one flat list, and are never copied.

/// Bounds the memory that one file can take, to about 100 MiB.
pub const MAX_VALUES: usize = 2_000_000;
const NO_CHUNK: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Where its bytes are in the file, and how many.
    Text(u32, u32),
    /// An index of a container. A tuple is a list too.
    List(u32),
    /// Its items are keys and values in turn.
    Dict(u32),
}

/// The items that one opcode added to a container.
struct Chunk {
    items: std::ops::Range<u32>,
    next: u32,
}

pub struct Pickle<'a> {
    bytes: &'a [u8],
    pub root: Value,
    /// Each container's first and last chunk.
    containers: Vec<(u32, u32)>,
    chunks: Vec<Chunk>,
    items: Vec<Value>,
}

/// Protocols 2 to 5 begin with their number.
pub fn is_pickle(head: &[u8]) -> bool {
    matches!(head, [0x80, 2..=5, ..])
}

/// The error is a clause that says why the pickle cannot be read.
pub fn parse(bytes: &[u8]) -> Result<Pickle<'_>, String> {
    let capacity = (bytes.len() / 3).min(MAX_VALUES);
    let (containers, chunks, items) = (Vec::new(), Vec::new(), Vec::with_capacity(capacity));
    let pickle = Pickle { bytes, root: Value::None, containers, chunks, items };
    let mut machine = Machine { pickle, rest: bytes, stack: Vec::new(), marks: Vec::new(), memo: Vec::new() };
    match machine.run() {
        Ok(root) => Ok(Pickle { root, ..machine.pickle }),
        Err(Refusal::Cut) => Err("it is cut short".to_owned()),
        Err(Refusal::TooLarge) => Err(format!("it holds more than {MAX_VALUES} values")),
        Err(Refusal::Malformed) => Err(format!("its pickle is malformed at byte {}", bytes.len() - machine.rest.len())),
        Err(Refusal::Opcode(code)) => Err(format!("its pickle holds more than plain data (opcode {code:#04x})")),
    }
}

impl<'a> Pickle<'a> {
    /// The items of a list, or the keys and values of a dict in turn. Other values have none.
    pub fn items(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        self.chunks_of(value).flatten().copied()
    }

    /// The keys and values of a dict.
    pub fn fields(&self, value: Value) -> impl Iterator<Item = (&'a [u8], Value)> + '_ {
        let chunks = self.chunks_of(if matches!(value, Value::Dict(_)) { value } else { Value::None });
        chunks.flat_map(|items| items.as_chunks().0).map(|[key, value]| (self.bytes_of(*key), *value))
    }

    /// Empty for a value that is no text.
    pub fn bytes_of(&self, value: Value) -> &'a [u8] {
        match value {
            Value::Text(start, length) => &self.bytes[start as usize..][..length as usize],
            _ => &[],
        }
    }

    fn chunks_of(&self, value: Value) -> impl Iterator<Item = &[Value]> {
        let first = match value {
            Value::List(index) | Value::Dict(index) => self.containers[index as usize].0,
            _ => NO_CHUNK,
        };
        let chunks =
            std::iter::successors(self.chunks.get(first as usize), |chunk| self.chunks.get(chunk.next as usize));
        chunks.map(|chunk| &self.items[chunk.items.start as usize..chunk.items.end as usize])
    }
}

enum Refusal {
    Cut,
    Malformed,
    TooLarge,
    Opcode(u8),
}

struct Machine<'a> {
    pickle: Pickle<'a>,
    rest: &'a [u8],
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: Vec<Value>,
}

impl Machine<'_> {
    fn run(&mut self) -> Result<Value, Refusal> {
        loop {
            let value = match self.take::<1>()?[0] {
                b'h' => {
                    let [index] = self.take()?;
                    *self.memo.get(usize::from(index)).ok_or(Refusal::Malformed)?
                }
                b'j' => {
                    let index = u32::from_le_bytes(self.take()?);
                    *self.memo.get(index as usize).ok_or(Refusal::Malformed)?
                }
                b'K' => Value::Int(self.take::<1>()?[0].into()),
                b'M' => Value::Int(u16::from_le_bytes(self.take()?).into()),
                b'J' => Value::Int(i32::from_le_bytes(self.take()?).into()),
                0x8a => self.long()?,
                // No float of a dump is used.
                b'G' => self.take::<8>().map(|_| Value::None)?,
                b'N' => Value::None,
                0x88 => Value::Bool(true),
                0x89 => Value::Bool(false),
                b'X' | b'B' => self.take().map(u32::from_le_bytes).and_then(|length| self.text(length))?,
                0x8c | b'C' => self.take().and_then(|[length]| self.text(length.into()))?,
                b']' | b')' => Value::List(self.container()),
                b'}' => Value::Dict(self.container()),
                code @ 0x85..=0x87 => self.below_top(usize::from(code - 0x84)).and_then(|from| self.tuple(from))?,
                b't' => self.marks.pop().ok_or(Refusal::Malformed).and_then(|from| self.tuple(from))?,
                b'.' => return self.stack.pop().ok_or(Refusal::Malformed),
                code => {
                    self.step(code)?;
                    continue;
                }
            };
            self.stack.push(value);
            if self.stack.len() + self.pickle.items.len() > MAX_VALUES {
                return Err(Refusal::TooLarge);
            }
        }
    }

    /// The opcodes that push no value.
    fn step(&mut self, code: u8) -> Result<(), Refusal> {
        match code {
            b'(' if self.marks.len() >= MAX_VALUES => Err(Refusal::TooLarge),
            b'(' => {
                self.marks.push(self.stack.len());
                Ok(())
            }
            b'e' | b'u' => self.marks.pop().ok_or(Refusal::Malformed).and_then(|from| self.extend(from, code == b'u')),
            b'a' => self.below_top(1).and_then(|from| self.extend(from, false)),
            b's' => self.below_top(2).and_then(|from| self.extend(from, true)),
            b'q' => self.take().and_then(|[index]| self.remember(index.into())),
            b'r' => self.take().and_then(|index| self.remember(u32::from_le_bytes(index) as usize)),
            0x94 => self.remember(self.memo.len()),
            // The protocol's number, and the length of a frame.
            0x80 => self.take::<1>().map(drop),
            0x95 => self.take::<8>().map(drop),
            code => Err(Refusal::Opcode(code)),
        }
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], Refusal> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Refusal::Cut)?;
        self.rest = rest;
        Ok(*taken)
    }

    fn text(&mut self, length: u32) -> Result<Value, Refusal> {
        let start = u32::try_from(self.pickle.bytes.len() - self.rest.len()).map_err(|_| Refusal::TooLarge)?;
        self.rest = self.rest.get(length as usize..).ok_or(Refusal::Cut)?;
        Ok(Value::Text(start, length))
    }

    /// A number that does not fit 64 bits counts as absent.
    fn long(&mut self) -> Result<Value, Refusal> {
        let [length] = self.take()?;
        let digits = self.rest.split_off(..usize::from(length)).ok_or(Refusal::Cut)?;
        let mut bytes = [if digits.last().is_some_and(|last| *last >= 0x80) { 0xff } else { 0 }; 8];
        let Some(low) = bytes.get_mut(..digits.len()) else { return Ok(Value::None) };
        low.copy_from_slice(digits);
        Ok(Value::Int(i64::from_le_bytes(bytes)))
    }

    fn below_top(&self, count: usize) -> Result<usize, Refusal> {
        self.stack.len().checked_sub(count).ok_or(Refusal::Malformed)
    }

    /// Picklers number what they remember without gaps.
    fn remember(&mut self, index: usize) -> Result<(), Refusal> {
        let value = *self.stack.last().ok_or(Refusal::Malformed)?;
        match index.cmp(&self.memo.len()) {
            _ if index >= MAX_VALUES => return Err(Refusal::TooLarge),
            std::cmp::Ordering::Less => self.memo[index] = value,
            std::cmp::Ordering::Equal => self.memo.push(value),
            std::cmp::Ordering::Greater => return Err(Refusal::Malformed),
        }
        Ok(())
    }

    fn container(&mut self) -> u32 {
        self.pickle.containers.push((NO_CHUNK, NO_CHUNK));
        self.pickle.containers.len() as u32 - 1
    }

    fn tuple(&mut self, from: usize) -> Result<Value, Refusal> {
        let index = self.container();
        self.add_items(index, from).map(|()| Value::List(index))
    }

    /// Moves the stack from `from` on into the container just below it.
    fn extend(&mut self, from: usize, is_dict: bool) -> Result<(), Refusal> {
        match (self.stack.get(from.wrapping_sub(1)), is_dict) {
            (Some(&Value::List(index)), false) => self.add_items(index, from),
            (Some(&Value::Dict(index)), true) if (self.stack.len() - from).is_multiple_of(2) => {
                self.add_items(index, from)
            }
            _ => Err(Refusal::Malformed),
        }
    }

    fn add_items(&mut self, container: u32, from: usize) -> Result<(), Refusal> {
        let (Pickle { containers, chunks, items, .. }, added) = (&mut self.pickle, self.stack.get(from..));
        let added = added.ok_or(Refusal::Malformed)?;
        if added.is_empty() {
            return Ok(());
        }
        let (start, chunk) = (items.len() as u32, chunks.len() as u32);
        items.extend_from_slice(added);
        self.stack.truncate(from);
        chunks.push(Chunk { items: start..items.len() as u32, next: NO_CHUNK });
        let (first, last) = &mut containers[container as usize];
        match chunks.get_mut(std::mem::replace(last, chunk) as usize) {
            Some(before) => before.next = chunk,
            None => *first = chunk,
        }
        Ok(())
    }
}
