//! Sends a small request's head and body together. ureq writes them apart, which costs both ends a packet and a wake-up.

use ureq::Error;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

#[derive(Debug)]
pub struct GatherConnector;

impl<Inner: Transport> Connector<Inner> for GatherConnector {
    type Out = Gathering<Inner>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<Inner>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Gathering { inner, held: Vec::new() }))
    }
}

pub struct Gathering<Inner> {
    inner: Inner,
    held: Vec<u8>,
}

impl<Inner: Transport> Gathering<Inner> {
    fn flush(&mut self, timeout: NextTimeout) -> Result<(), Error> {
        let room = self.inner.buffers().output().len();
        for part in std::mem::take(&mut self.held).chunks(room) {
            self.inner.buffers().output()[..part.len()].copy_from_slice(part);
            self.inner.transmit_output(part.len(), timeout)?;
        }
        Ok(())
    }
}

impl<Inner: Transport> Transport for Gathering<Inner> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, length: usize, timeout: NextTimeout) -> Result<(), Error> {
        let output = self.inner.buffers().output();
        self.held.extend_from_slice(&output[..length]);
        if self.held.len() >= output.len() { self.flush(timeout) } else { Ok(()) }
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.flush(timeout)?;
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}

/// What is held is left out, since it has the token.
impl<Inner> std::fmt::Debug for Gathering<Inner> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Gathering")
    }
}
