//! The program in the kernel. Dropping it, or the agent's death, removes it.

use std::cell::RefCell;
use std::io::{self, PipeReader};
use std::time::Duration;

use anyhow::Context;
use libbpf_rs::{Link, Map, MapCore, MapFlags, Object, ObjectBuilder, PrintLevel, RingBufferBuilder};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::record::TOPIC_BYTES;

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/events.bpf.o"));
/// More than the ring holds. Without a limit, a storm could keep one drain going for ever.
const RECORDS_PER_DRAIN: usize = 4096;

pub struct Program {
    _links: Vec<Link>,
    object: Object,
}

impl Program {
    pub fn attach() -> anyhow::Result<Program> {
        libbpf_rs::set_print(Some((PrintLevel::Warn, |_, text| tracing::warn!("{}", text.trim_end()))));
        // libelf wants the bytes aligned, as they are on the heap.
        let bytes = Vec::from(OBJECT);
        let object = ObjectBuilder::default().open_memory(&bytes)?.load().context("the kernel refused the program")?;
        map(&object, "overflow")?.update(&[0; TOPIC_BYTES], &0_u64.to_ne_bytes(), MapFlags::ANY)?;
        let attach = |program: libbpf_rs::ProgramMut| {
            program.attach().with_context(|| format!("cannot attach {}", program.section().display()))
        };
        Ok(Program { _links: object.progs_mut().map(attach).collect::<Result<_, _>>()?, object })
    }

    /// Sleeps until the ring has a record, or for `limit`. Returns false once the other end of `stop_pipe` is dropped.
    pub fn wait(&self, stop_pipe: &PipeReader, limit: Option<Duration>) -> anyhow::Result<bool> {
        let ring = map(&self.object, "records")?;
        let mut waiting = [PollFd::new(&ring, PollFlags::IN), PollFd::new(stop_pipe, PollFlags::IN)];
        let limit = limit.map(Timespec::try_from).transpose()?;
        rustix::io::retry_on_intr(|| poll(&mut waiting, limit.as_ref()))?;
        Ok(waiting[1].revents().is_empty())
    }

    pub fn take_records(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        let (map, records) = (map(&self.object, "records")?, RefCell::new(Vec::new()));
        let mut reader = RingBufferBuilder::new();
        reader.add(&map, |bytes| {
            records.borrow_mut().push(bytes.to_vec());
            0
        })?;
        match reader.build()?.consume_raw_n(RECORDS_PER_DRAIN) {
            error @ ..0 => Err(io::Error::from_raw_os_error(-error)).context("cannot read the ring"),
            _ => Ok(records.take()),
        }
    }

    /// Each topic, with the number of its events that have found no room in the ring.
    pub fn overflow(&self) -> anyhow::Result<Vec<(Vec<u8>, u64)>> {
        let map = map(&self.object, "overflow")?;
        let with_total = |topic: Vec<u8>| {
            let mut total = [0; 8];
            map.lookup_into(&topic, &mut total, MapFlags::ANY)?;
            Ok((topic, u64::from_ne_bytes(total)))
        };
        map.keys().map(with_total).collect()
    }
}

fn map<'a>(object: &'a Object, name: &str) -> anyhow::Result<Map<'a>> {
    object.maps().find(|map| map.name() == name).with_context(|| format!("the program has no map {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opening parses the object, and gives the kernel nothing.
    #[test]
    fn the_built_object_covers_every_handler_and_agrees_with_the_decoder() {
        let bytes = Vec::from(OBJECT);
        let object = ObjectBuilder::default().open_memory(&bytes).unwrap();
        let sections: Vec<_> = object.progs().map(|program| program.section().display().to_string()).collect();
        assert_eq!(sections, ["qp", "cq", "srq", "wq"].map(|queue| format!("kprobe/ib_uverbs_{queue}_event_handler")));
        let overflow = object.maps().find(|map| map.name() == "overflow").unwrap();
        assert_eq!(overflow.key_size() as usize, TOPIC_BYTES);
    }
}
