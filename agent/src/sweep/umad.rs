//! An adapter's management port, through libibumad. It is loaded at run time, so that other nodes need not have it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use anyhow::{Context, ensure};
use fabricwatch_core::model::Guid;
use libloading::Library;

use super::datagram::{Class, Datagram, SIZE};
use super::devices::{self, LocalPort};
use super::exchange::Transport;

const LIBRARY: &str = "libibumad.so.3";
const GENERAL_SERVICES_Q_KEY: u32 = 0x8001_0000;
/// The library's header takes 56 or 64 bytes, by the kernel's age.
const LONGEST_HEADER: usize = 64;

const MOST_ADAPTERS: usize = 256;
/// `UMAD_CA_MAX_PORTS`, less port 0.
const MOST_PORTS: u8 = 9;
/// `IsSMdisabled`, in a port's capability mask.
const NO_SMPS: u32 = 0x400;

/// `umad_port_t`
#[repr(C)]
#[derive(Default)]
struct PortDetails {
    adapter: [u8; 20],
    number: c_int,
    lids_and_service_level: [c_uint; 4],
    state: c_uint,
    physical_state_and_rate: [c_uint; 2],
    /// This and the next two are big-endian.
    capabilities: u32,
    prefix: u64,
    guid: u64,
    pkeys_size: c_uint,
    pkeys: usize,
    link_layer: [u8; 20],
}

#[repr(C, align(8))]
struct Buffer([u8; LONGEST_HEADER + SIZE]);

struct Functions {
    get_cas_names: unsafe extern "C" fn(*mut [u8; 20], c_int) -> c_int,
    get_port: unsafe extern "C" fn(*const c_char, c_int, *mut PortDetails) -> c_int,
    release_port: unsafe extern "C" fn(*mut PortDetails) -> c_int,
    open_port: unsafe extern "C" fn(*const c_char, c_int) -> c_int,
    close_port: unsafe extern "C" fn(c_int) -> c_int,
    register: unsafe extern "C" fn(c_int, c_int, c_int, u8, *mut c_long) -> c_int,
    size: unsafe extern "C" fn() -> usize,
    set_addr: unsafe extern "C" fn(*mut c_void, c_int, c_int, c_int, c_int) -> c_int,
    send: unsafe extern "C" fn(c_int, c_int, *mut c_void, c_int, c_int, c_int) -> c_int,
    recv: unsafe extern "C" fn(c_int, *mut c_void, *mut c_int, c_int) -> c_int,
    _library: Library,
}

impl Functions {
    fn load() -> Result<Functions, libloading::Error> {
        // SAFETY: the library has no initialiser with conditions, each type is that of the function in umad.h, and the
        // pointers live no longer than the library beside them.
        unsafe {
            let library = Library::new(LIBRARY)?;
            library.get::<unsafe extern "C" fn() -> c_int>(b"umad_init")?();
            Ok(Functions {
                get_cas_names: *library.get(b"umad_get_cas_names")?,
                get_port: *library.get(b"umad_get_port")?,
                release_port: *library.get(b"umad_release_port")?,
                open_port: *library.get(b"umad_open_port")?,
                close_port: *library.get(b"umad_close_port")?,
                register: *library.get(b"umad_register")?,
                size: *library.get(b"umad_size")?,
                set_addr: *library.get(b"umad_set_addr")?,
                send: *library.get(b"umad_send")?,
                recv: *library.get(b"umad_recv")?,
                _library: library,
            })
        }
    }

    /// The library takes the first active InfiniBand port among those that fit.
    fn port(&self, adapter: Option<&str>, number: Option<u8>) -> Option<LocalPort> {
        let (name, mut details) = (adapter.map(CString::new).transpose().ok()?, PortDetails::default());
        let name = name.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: `name` is null or a C string, and `details` is a `umad_port_t`, released only once it is filled in.
        let is_found = unsafe {
            (self.get_port)(name, number.unwrap_or(0).into(), &raw mut details) >= 0
                && (self.release_port)(&raw mut details) >= 0
        };
        (is_found && matches!(text(&details.link_layer)?, "InfiniBand" | "IB")).then_some(LocalPort {
            adapter: text(&details.adapter)?.into(),
            number: details.number as u8,
            guid: Guid(u64::from_be(details.guid)),
            has_link: details.state > 1,
            sends_smps: u32::from_be(details.capabilities) & NO_SMPS == 0,
        })
    }

    /// The InfiniBand ports of every adapter but this one.
    fn ports_beside(&self, adapter: &str) -> Vec<LocalPort> {
        let mut names = [[0; 20]; MOST_ADAPTERS];
        // SAFETY: there is room for as many names as the library is told.
        let count = unsafe { (self.get_cas_names)(names.as_mut_ptr(), MOST_ADAPTERS as c_int) };
        let others =
            names.iter().take(count.max(0) as usize).filter_map(|name| text(name)).filter(|name| *name != adapter);
        others.flat_map(|name| (1..=MOST_PORTS).map_while(move |number| self.port(Some(name), Some(number)))).collect()
    }
}

fn text(bytes: &[u8]) -> Option<&str> {
    CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()
}

/// Where one class of datagrams is sent.
#[derive(Clone, Copy, Default)]
struct Channel {
    descriptor: c_int,
    agent: c_int,
}

pub struct Port {
    umad: Functions,
    pub chosen: LocalPort,
    /// One, or two where the classes have a device each.
    descriptors: Vec<c_int>,
    subnet: Channel,
    performance: Channel,
    last_used: Channel,
    header: usize,
    opened: Instant,
}

impl Port {
    pub fn open(adapter: Option<&str>, number: Option<u8>) -> anyhow::Result<Port> {
        let umad = Functions::load().context("the sweep needs rdma-core's libibumad (libibumad3 on Debian)")?;
        let chosen = umad.port(adapter, number).with_context(|| {
            let (number, place) = (number.map(|it| format!(" {it}")).unwrap_or_default(), adapter.unwrap_or("this host"));
            format!("there is no InfiniBand port{number} on {place}: ibstat lists the ports, and RoCE has no subnet to sweep")
        })?;
        let others = umad.ports_beside(&chosen.adapter);
        let [smi, gsi] = devices::pair(&chosen, &others).map(LocalPort::clone);
        let (descriptors, subnet, performance, last_used) = Default::default();
        let mut port =
            Port { umad, chosen, descriptors, subnet, performance, last_used, header: 0, opened: Instant::now() };
        let descriptor = port.open_device(&smi)?;
        port.subnet = port.register(descriptor, &smi, Class::DirectedSubnet)?;
        let descriptor = if gsi == smi { descriptor } else { port.open_device(&gsi)? };
        port.performance = port.register(descriptor, &gsi, Class::Performance)?;
        Ok(port)
    }

    fn open_device(&mut self, LocalPort { adapter, number, .. }: &LocalPort) -> anyhow::Result<c_int> {
        let name = CString::new(adapter.as_str())?;
        // SAFETY: `name` is a C string. The header's size is settled by opening a port.
        let (descriptor, header) =
            unsafe { ((self.umad.open_port)(name.as_ptr(), (*number).into()), (self.umad.size)()) };
        ensure!(
            descriptor >= 0,
            "cannot open {adapter} port {number}: it takes the module ib_umad and access to /dev/infiniband/umad*, \
             which by default only root has"
        );
        self.descriptors.push(descriptor);
        ensure!(header <= LONGEST_HEADER, "{LIBRARY} has a header of {header} bytes, which this agent does not know");
        self.header = header;
        Ok(descriptor)
    }

    fn register(&self, descriptor: c_int, port: &LocalPort, class: Class) -> anyhow::Result<Channel> {
        // SAFETY: the descriptor is open. With no method mask we get only the answers to our own requests.
        let agent = unsafe { (self.umad.register)(descriptor, class as c_int, 1, 0, ptr::null_mut()) };
        ensure!(
            agent >= 0,
            "{} port {} may not send management datagrams, as a virtual function may not, nor a ConnectX-8 that has no \
             SMI device (rdma dev add smi0 type SMI parent {0}): {}",
            port.adapter,
            port.number,
            io::Error::last_os_error()
        );
        Ok(Channel { descriptor, agent })
    }
}

impl Transport for Port {
    fn send(&mut self, class: Class, lid: u16, datagram: &Datagram, timeout: Duration) -> io::Result<()> {
        let (channel, queue_pair, q_key) = match class {
            Class::DirectedSubnet => (self.subnet, 0, 0),
            Class::Performance => (self.performance, 1, GENERAL_SERVICES_Q_KEY.cast_signed()),
        };
        self.last_used = channel;
        let mut buffer = Buffer([0; _]);
        buffer.0[self.header..][..SIZE].copy_from_slice(datagram);
        let buffer = (&raw mut buffer).cast();
        // SAFETY: the buffer holds a header and a datagram, and the agent is registered on this open descriptor.
        let outcome = unsafe {
            (self.umad.set_addr)(buffer, lid.into(), queue_pair, 0, q_key);
            (self.umad.send)(channel.descriptor, channel.agent, buffer, SIZE as c_int, timeout.as_millis() as c_int, 0)
        };
        if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Datagram>> {
        loop {
            let (mut buffer, mut length) = (Buffer([0; _]), SIZE as c_int);
            let wait = wait.as_millis() as c_int;
            // SAFETY: the buffer has room for a header and `length` bytes.
            let outcome =
                unsafe { (self.umad.recv)(self.last_used.descriptor, (&raw mut buffer).cast(), &raw mut length, wait) };
            if outcome < 0 {
                match io::Error::last_os_error() {
                    _ if outcome == -libc::ETIMEDOUT => return Ok(None),
                    error if error.kind() == io::ErrorKind::Interrupted => continue,
                    error => return Err(error),
                }
            }
            let mut datagram = [0; SIZE];
            // The header's second word is its status. If that is set, only the transaction's id means anything.
            let kept = if buffer.0[4..8] == [0; 4] { 0..SIZE } else { 8..16 };
            datagram[kept.clone()].copy_from_slice(&buffer.0[self.header..][kept]);
            return Ok(Some(datagram));
        }
    }

    fn port_guid(&self) -> Guid {
        self.chosen.guid
    }

    fn elapsed(&self) -> Duration {
        self.opened.elapsed()
    }

    fn pause(&mut self, length: Duration) {
        thread::sleep(length);
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        for descriptor in &self.descriptors {
            // SAFETY: the descriptor is open, and is not used again. Closing it ends its agents.
            unsafe { (self.umad.close_port)(*descriptor) };
        }
    }
}
