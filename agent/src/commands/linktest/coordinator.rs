//! Gathers the hosts, takes them through the rounds, judges, and uploads the results.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::linktest::{Pair, PairResult, Plan, PortResult, TestPort, judge};
use fabricwatch_core::model::{Hostlist, LinkTest, Span};
use serde::de::DeserializeOwned;

use super::Run;
use super::channel::Channel;
use super::messages::{Hello, Listening, Order, Results};
use crate::clock::Clock;
use crate::commands::node::Task;
use crate::uplink::Client;

const POLL: Duration = Duration::from_millis(10);
/// The follow-up only tells links apart, so it need not be as long as a test after a repair.
const LONGEST_FOLLOW_UP_SECONDS: u32 = 30;
const SILENT: &str = "linktest stopped answering";

struct Member {
    hello: Hello,
    /// `None` once it has failed to answer.
    channel: Option<Channel>,
}

/// By position in the list of hosts.
type Members = BTreeMap<usize, Member>;

pub fn lead(run: &Run, listener: TcpListener, client: Option<Client>) {
    let mut members = gather(run, listener);
    let (mut ports, mut owners) = (Vec::new(), Vec::new());
    for (position, Member { hello, .. }) in &members {
        for (name, info) in hello.ports.iter().cloned() {
            ports.push(TestPort { host: hello.host.clone(), name, info, obstacle: hello.obstacle.clone() });
            owners.push(*position);
        }
    }
    let (plan, clock) = (Plan::new(ports), Clock::set_from_wall());
    let (began, mut results) = (clock.now(), Vec::new());
    for pairs in plan.rounds() {
        results.extend(round(run, &mut members, &plan, &owners, &pairs, run.seconds));
    }
    let pairs = plan.follow_up(&results);
    if !pairs.is_empty() {
        results.extend(round(run, &mut members, &plan, &owners, &pairs, run.seconds.min(LONGEST_FOLLOW_UP_SECONDS)));
    }
    // The server takes the times from `wall`, which may have stepped meanwhile.
    let (length, ended) = (clock.now() - began, crate::clock::wall());
    let tests = judge(&plan, &results, Span::new(ended - length, ended));
    let upload = upload(client, &tests, run.wait);
    let absent =
        Vec::from_iter(run.hosts.iter().enumerate().filter(|(at, _)| !members.contains_key(at)).map(|(_, host)| host));
    let absent = (!absent.is_empty()).then(|| format!("{} did not join within {:?}", Hostlist::fold(absent), run.wait));
    let notes = Vec::from_iter(absent.into_iter().chain(upload.clone().err()));
    for (position, member) in &mut members {
        let tests = Vec::from_iter(tests.iter().filter(|test| test.host == member.hello.host).cloned());
        let mut own = Vec::from_iter(tests.is_empty().then(|| "it has no RDMA port that is up".to_owned()));
        // `srun` shows every host's output, where one copy is enough.
        own.extend(notes.iter().filter(|_| *position == 0).cloned());
        member.tell(&Order::Finish(Results { tests, uploaded: upload.is_ok(), notes: own }));
    }
}

/// Returns when every host has joined, or the wait is over.
fn gather(run: &Run, listener: TcpListener) -> Members {
    let (deadline, (sender, arrivals), mut members) = (Instant::now() + run.wait, mpsc::channel(), Members::new());
    while members.len() < run.hosts.len() && Instant::now() < deadline {
        // Each has a thread, so that one that says nothing holds up no other.
        for stream in listener.incoming().map_while(Result::ok).take(run.hosts.len()) {
            let (sender, secret) = (sender.clone(), run.secret.clone());
            _ = thread::Builder::new()
                .spawn(move || greet(stream, &secret, deadline).map(|joined| _ = sender.send(joined)));
        }
        for (mut channel, hello) in arrivals.recv_timeout(POLL).into_iter().chain(arrivals.try_iter()) {
            let is_twin =
                |(position, other): (&usize, &Member)| *position == hello.position || other.hello.host == hello.host;
            let refusal = if hello.run != run.id || hello.position >= run.hosts.len() {
                Some("it runs a test with another job, other hosts or another length")
            } else {
                members.iter().any(is_twin).then_some("this host has already joined: start one task on each host")
            };
            if channel.send(&refusal).is_ok() && refusal.is_none() {
                members.insert(hello.position, Member { hello, channel: Some(channel) });
            }
        }
    }
    members
}

fn greet(stream: TcpStream, secret: &str, deadline: Instant) -> anyhow::Result<(Channel, Hello)> {
    let mut channel = Channel::open(stream, secret, true, deadline)?;
    // With another token the host cannot verify this answer either, and so learns the cause.
    let hello = channel.receive(deadline).inspect_err(|error| _ = channel.send(&Some(error.to_string())))?;
    Ok((channel, hello))
}

impl Member {
    fn tell(&mut self, order: &Order) {
        self.channel.take_if(|channel| channel.send(order).is_err());
    }

    /// An answer with one item for each of `ports`, or nothing.
    fn answer<T: DeserializeOwned>(&mut self, ports: &[usize], deadline: Instant) -> Vec<(usize, T)> {
        let answer = self.channel.as_mut().and_then(|channel| channel.receive::<Vec<T>>(deadline).ok());
        let answer = answer.filter(|items| items.len() == ports.len());
        self.channel.take_if(|_| answer.is_none());
        ports.iter().copied().zip(answer.unwrap_or_default()).collect()
    }
}

/// `owners` has the position of each port's host.
fn round(
    run: &Run,
    members: &mut Members,
    plan: &Plan,
    owners: &[usize],
    pairs: &[Pair],
    seconds: u32,
) -> Vec<PairResult> {
    let is_there = |port: &usize| members[&owners[*port]].channel.is_some();
    let possible = pairs.iter().filter(|pair| pair.iter().all(is_there));
    let partners: BTreeMap<usize, usize> = possible.flat_map(|[a, b]| [(*a, *b), (*b, *a)]).collect();
    let mut ports_of: BTreeMap<usize, Vec<usize>> = members.keys().map(|position| (*position, Vec::new())).collect();
    partners.keys().for_each(|port| ports_of.entry(owners[*port]).or_default().push(*port));

    for (position, member) in members.iter_mut() {
        member.tell(&Order::Receive(
            ports_of[position].iter().map(|port| plan.ports[*port].name.clone()).collect(),
            seconds,
        ));
    }
    let deadline = Instant::now() + run.wait;
    let listening =
        members.iter_mut().flat_map(|(position, member)| member.answer::<Listening>(&ports_of[position], deadline));
    let listening: BTreeMap<usize, Listening> = listening.collect();

    let target = |port: &usize| {
        let partner = partners[port];
        let stream = |port: usize| members[&owners[port]].channel.as_ref().map(|channel| &channel.stream);
        // The first host joined over loopback, so the others use the address at which they reached it.
        let address = if owners[partner] == 0 { stream(*port)?.local_addr() } else { stream(partner)?.peer_addr() };
        Some(SocketAddr::new(address.ok()?.ip(), *listening.get(&partner)?.as_ref().ok()?))
    };
    let orders = Vec::from_iter(ports_of.values().map(|ports| Order::Send(ports.iter().map(target).collect())));
    members.values_mut().zip(&orders).for_each(|(member, order)| member.tell(order));
    let deadline = Instant::now() + Duration::from_secs(seconds.into()) + 2 * run.wait;
    let sides =
        members.iter_mut().flat_map(|(position, member)| member.answer::<PortResult>(&ports_of[position], deadline));
    let mut sides: BTreeMap<usize, PortResult> = sides.collect();

    let mut side = |port: usize| {
        let is_silent = members[&owners[port]].channel.is_none();
        sides
            .remove(&port)
            .unwrap_or_else(|| PortResult::not_run(if is_silent { SILENT } else { "the partner stopped answering" }))
    };
    pairs.iter().map(|pair| PairResult { pair: *pair, seconds, sides: pair.map(&mut side) }).collect()
}

fn upload(client: Option<Client>, tests: &[LinkTest], wait: Duration) -> Result<(), String> {
    let (client, tests) = (client.ok_or("the results are not uploaded, since no server is set")?, tests.to_vec());
    let task = Task::start(move || client.post_link_tests(&tests).map_err(|failure| failure.reason));
    let posted = task.map_err(|error| error.to_string()).and_then(|task| {
        task.result_by(Instant::now() + wait).unwrap_or_else(|| Err("the server does not answer in time".into()))
    });
    posted.map_err(|reason| format!("the results are not uploaded: {reason}"))
}
