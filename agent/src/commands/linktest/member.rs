//! One host's part: it joins the coordinator, and drives its ports as it is told.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use fabricwatch_core::linktest::{Counted, PortResult, Sent};
use fabricwatch_core::model::PortName;

use super::Run;
use super::channel::Channel;
use super::messages::{Hello, Listening, Order, Results};
use super::perftest::{Perftest, Receiver};
use crate::commands::node::Task;
use crate::commands::node::device::{self, ReadOutcome};
use crate::settings::Settings;
use crate::sources::Sample;

const RETRY: Duration = Duration::from_millis(100);

type Samples = BTreeMap<PortName, Sample>;

pub fn take_part(
    run: &Run,
    position: usize,
    first: (&str, u16),
    settings: &Settings,
    perftest: &Perftest,
) -> anyhow::Result<Results> {
    let (mut before, unanswered) = read(settings, run)?;
    // A virtual function has no link of its own.
    let has_parent_here =
        |port: &&Sample| before.keys().any(|name| Some(&name.device) == port.info.physical_device.as_ref());
    let ports =
        before.values().filter(|port| !has_parent_here(port)).map(|port| (port.name.clone(), (*port.info).clone()));
    let unread = unanswered.first().map(|device| format!("{device} on this host does not answer"));
    let obstacle = perftest.check(run.wait).err().or(unread);
    let hello = Hello { run: run.id.clone(), position, host: settings.host.clone(), ports: ports.collect(), obstacle };
    let mut channel =
        join(run, first, &hello).with_context(|| format!("cannot join {} at {}:{}", run.hosts[0], first.0, first.1))?;

    let (mut receivers, mut seconds) = (Vec::new(), run.seconds);
    loop {
        // The coordinator waits this long for the slowest host and then for the server, with one wait to spare.
        let patience = Duration::from_secs(run.seconds.into()) + 4 * run.wait;
        let order = channel
            .receive(Instant::now() + patience)
            .with_context(|| format!("{} stopped coordinating", run.hosts[0]))?;
        match order {
            Order::Receive(ports, length) => {
                seconds = length;
                receivers = Vec::from_iter(ports.into_iter().map(|port| (perftest.receive(&port, seconds), port)));
                let listening = |(receiver, _): &(Result<Receiver, String>, _)| -> Listening {
                    receiver.as_ref().map(|it| it.tcp_port).map_err(String::clone)
                };
                channel.send(&Vec::from_iter(receivers.iter().map(listening)))?;
            }
            Order::Send(targets) => {
                let sent = exchange(perftest, std::mem::take(&mut receivers), targets, seconds, run.wait);
                let mut after = if sent.is_empty() { Samples::new() } else { read(settings, run)?.0 };
                let side = |(port, sent): (PortName, Sent)| {
                    let now = after.remove(&port);
                    let counted = before.get(&port).zip(now.as_ref()).map(counted).unwrap_or_default();
                    before.extend(now.map(|now| (port, now)));
                    PortResult { sent, counted }
                };
                channel.send(&Vec::from_iter(sent.into_iter().map(side)))?;
            }
            Order::Finish(results) => return Ok(results),
        }
    }
}

/// Every watched port, and the devices that did not answer.
fn read(settings: &Settings, run: &Run) -> anyhow::Result<(Samples, Vec<String>)> {
    let (mut samples, mut unanswered) = (Samples::new(), Vec::new());
    for device in device::read_all(&settings.devices, Instant::now() + run.wait / 2)? {
        match device.look {
            ReadOutcome::Read(reading) => {
                samples.extend(reading.ports.into_iter().map(|port| (port.name.clone(), port)))
            }
            ReadOutcome::Unanswered => unanswered.push(device.name),
            ReadOutcome::Excluded => {}
        }
    }
    Ok((samples, unanswered))
}

fn counted((before, after): (&Sample, &Sample)) -> Counted {
    let mut counted = Counted::default();
    for now in after.with_members() {
        if let Some(then) = before.with_members().find(|then| then.name == now.name) {
            counted.add(&then.counters, &now.counters, after.info.link_layer);
        }
    }
    counted
}

/// Tries until the wait is over, since the coordinator may start later, or still be busy with another test.
fn join(run: &Run, (host, port): (&str, u16), hello: &Hello) -> anyhow::Result<Channel> {
    let (deadline, host) = (Instant::now() + run.wait, host.to_owned());
    let attempt = || {
        let host = host.clone();
        let found = Task::start(move || (host, port).to_socket_addrs())?.result_by(deadline + RETRY);
        let address = found.context("the name server does not answer")??.find(SocketAddr::is_ipv4);
        let left = deadline.saturating_duration_since(Instant::now()).max(RETRY);
        let stream = TcpStream::connect_timeout(&address.context("it has no IPv4 address")?, left)?;
        let mut channel = Channel::open(stream, &run.secret, false, Instant::now() + left)?;
        channel.send(hello)?;
        match channel.receive::<Option<String>>(Instant::now() + left)? {
            Some(refusal) => bail!(refusal),
            None => anyhow::Ok(channel),
        }
    };
    let mut answered = None;
    loop {
        match attempt() {
            Ok(channel) => return Ok(channel),
            Err(error) if Instant::now() + RETRY >= deadline => return Err(answered.unwrap_or(error)),
            // The coordinator's own reason says more than the closed port that follows it.
            Err(error) if answered.is_none() && !error.is::<std::io::Error>() => answered = Some(error),
            Err(_) => {}
        }
        thread::sleep(RETRY);
    }
}

/// Drives all the ports at once.
fn exchange(
    perftest: &Perftest,
    receivers: Vec<(Result<Receiver, String>, PortName)>,
    targets: Vec<Option<SocketAddr>>,
    seconds: u32,
    wait: Duration,
) -> Vec<(PortName, Sent)> {
    let deadline = Instant::now() + Duration::from_secs(seconds.into()) + wait;
    let drive = |receiver: Result<Receiver, String>, port: &PortName, target: Option<SocketAddr>| {
        let (receiver, target) = (receiver?, target.ok_or("the partner started no receiver")?);
        let sent = perftest.send(port, seconds, target, Instant::now() + wait / 2, deadline);
        receiver.finish(deadline).and(sent)
    };
    thread::scope(|scope| {
        let start = |((receiver, port), target): ((_, PortName), _)| {
            (port.clone(), thread::Builder::new().spawn_scoped(scope, move || drive(receiver, &port, target)))
        };
        let threads = Vec::from_iter(receivers.into_iter().zip(targets).map(start));
        let sent = threads.into_iter().map(|(port, thread)| {
            let result = thread.ok().and_then(|thread| thread.join().ok());
            (port, result.unwrap_or_else(|| Err("no thread could be started".into())).unwrap_or_else(Sent::NotRun))
        });
        sent.collect()
    })
}
