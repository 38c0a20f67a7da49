use fabricwatch_core::links::heatmap::{Cell, Layer, Measure};
use fabricwatch_core::logs::{CallSite, Fault, LogError};
use fabricwatch_core::model::*;
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::wire::{Loss, Lost};
use fabricwatch_web::*;

const NOW: Time = Time(1_700_000_000_000);
const HOSTILE: &str = "\"><script>alert(1)</script>";

fn frame() -> Frame {
    Frame { base: "/watch".into(), path: "/fabric".into(), now: NOW, ..Frame::default() }
}

fn heatmap(node: &str, cell: Cell) -> Heatmap {
    let grid = Grid::covering(Span::new(NOW - HOUR, NOW), MINUTE);
    let ends = vec![End { node: node.into(), device: Some(node.into()), port: 1, ..End::default() }];
    let cells = grid.columns().map(|_| cell).collect();
    let rows = vec![LinkRow {
        url: frame().link_url(fabricwatch_core::links::LinkId(1)),
        ends,
        labels: vec![node.into()],
        health: Some(Health::Degraded),
        reason: Some(node.into()),
        cells,
    }];
    Heatmap { grid, layer: Layer::Errors, rows, run: None }
}

fn job(text: &str) -> Job {
    let run = JobUpdate {
        name: text.into(),
        user: text.into(),
        nodes: "n[01-04]".parse().unwrap(),
        started: NOW - HOUR,
        ended: Some(NOW),
        exit_code: Some(1),
        ..JobUpdate::default()
    };
    Job { cluster: text.into(), id: text.into(), attempt: 2, run }
}

fn job_page(text: &str) -> JobPage {
    let mut diagnosis = Diagnosis::new(Verdict::Fabric, Confidence::High, text);
    diagnosis.suspects.push(Suspect::Program { name: text.into() });
    diagnosis.evidence.push(Evidence::against(EvidenceKind::Log, text));
    diagnosis.missing.push(text.into());
    diagnosis.next_steps.push(NextStep::run(text, text));
    let named = Some(text.to_owned());
    let own = StackFrame { function: named.clone(), source: named.clone(), ..Default::default() };
    diagnosis.call_site = Some(CallSite { call: named.clone(), frame: Some(own), ..CallSite::default() });
    diagnosis.errors.push(LogError { host: named.clone(), peer_host: named, text: text.into(), ..LogError::default() });
    JobPage {
        pods: Vec::new(),
        frame: frame(),
        job: job(text),
        diagnosis,
        heatmap: heatmap(text, Cell::Down),
        host_links: 4,
        account: Default::default(),
        attempts: vec![job(text); 2],
        earlier: EarlierAttempts { rows: overview(text).jobs, omitted: 1, was_rerun: false, external_url: text.into() },
    }
}

fn overview(text: &str) -> OverviewPage {
    OverviewPage {
        frame: frame(),
        coverage: Coverage { reporting: 598, silent: vec![text.into()], no_agent: vec![] },
        unrouted_switches: 0,
        links: [Health::Ok].into_iter().collect(),
        has_topology: true,
        stalled_jobs: 0,
        hung_jobs: 0,
        verdicts: vec![(Some(Verdict::Fabric), 1)],
        incidents: vec![IncidentRow { name: text.into(), summary: text.into(), ..IncidentRow::default() }],
        firing: 1,
        jobs: vec![JobRow {
            job: job(text),
            activity: None,
            overruled: None,
            finding: Some((Verdict::Fabric, Confidence::Low, text.into())),
        }],
        worst_links: heatmap(text, Cell::Clean),
        losses: vec![LossRow { host: text.into(), loss: Loss { what: Lost::Events, count: 2, span: Span::at(NOW) } }],
    }
}

fn every_page(text: &str) -> [String; 5] {
    let fabric = FabricPage {
        frame: Frame { path: "/fabric".into(), ..frame() },
        range: Range::Last(HOUR),
        layer: Layer::Errors,
        health: None,
        links: [Health::Ok].into_iter().collect(),
        all_links: 1,
        hosts: 1,
        layout: Default::default(),
        narrowings: vec![ActiveFilter { key: "switch", name: text.into(), url: None, note: text.into() }],
        findings: vec![Finding {
            id: fabricwatch_core::links::LinkId(1),
            name: text.into(),
            health: Health::Down,
            reason: text.into(),
        }],
        is_unwatched: false,
        lacks_sweep: false,
        unrouted_switches: 2,
        drawing: Drawing::Time(heatmap(text, Cell::Amount(Measure::Errors, 3)), Paging::new(2, 1, 3)),
    };
    [
        overview(text).to_string(),
        fabric.to_string(),
        job_page(text).to_string(),
        LoginPage {
            frame: frame(),
            next: text.into(),
            problem: Some(text.into()),
            unsaved: Some(UnsavedForm::Kept { action: text.into(), typed: text.into() }),
        }
        .to_string(),
        ErrorPage { frame: frame(), status: Some(404), title: text.into(), message: text.into() }.to_string(),
    ]
}

#[test]
fn users_text_stays_text() {
    for page in every_page(HOSTILE) {
        assert!(page.contains("alert(1)") && !page.contains("<script>"), "{page}");
    }
}

#[test]
fn pages_keep_to_the_content_policy_and_the_base_path() {
    for page in every_page("plain") {
        assert!(!page.contains("style=") && !page.contains("<style") && !page.contains(" onclick"));
        let values = ["href=\"", "src=\"", "action=\""].into_iter().flat_map(|start| page.split(start).skip(1));
        for address in values.map(|rest| rest.split(['"', '?']).next().unwrap()) {
            assert!(address.starts_with("/watch/") || address.starts_with('#'), "{address}");
            assert!(address.strip_prefix("/watch/assets/").is_none_or(|name| asset(name).is_some()), "{address}");
        }
    }
}

#[test]
fn a_job_id_stays_one_path_segment() {
    assert!(overview("../a b?").to_string().contains("/watch/jobs/..%2Fa%20b%3F?cluster="));
}

#[test]
fn each_kind_of_cell_has_its_own_fill() {
    let style = str::from_utf8(asset("style.css").unwrap().1).unwrap();
    let kinds = [
        Cell::Unobserved,
        Cell::Awaited,
        Cell::Clean,
        Cell::NoCounters,
        Cell::Down,
        Cell::Amount(Measure::Errors, 1),
        Cell::Amount(Measure::Errors, 5000),
    ];
    let fills = kinds.map(|cell| {
        let html = heatmap("n01", cell).to_string();
        let class = html.split("class=\"cell ").nth(1).unwrap().split('"').next().unwrap();
        style.split(&format!("rect.{class} {{")).nth(1).unwrap().lines().next().unwrap()
    });
    assert_eq!(std::collections::BTreeSet::from(fills).len(), kinds.len(), "{fills:?}");
    assert!(fills[0].contains("#hatch"), "unobserved differs by texture, not by colour alone");
}

#[test]
fn coverage_names_the_silent_hosts() {
    let mut page = overview("plain");
    page.coverage.silent = vec!["n07".into(), "n08".into()];
    let html = page.to_string();
    assert!(html.contains("598 of 600") && html.contains("n[07-08]"));
    page.coverage.no_agent = vec!["n09".into(), "n10".into()];
    let html = page.to_string();
    assert!(html.contains("598 of 602") && html.contains("Silent: <code>n[07-08]</code>"));
    assert!(html.split_once("2 hosts never had an agent").unwrap().1.contains("n[09-10]"));
}

#[test]
fn an_empty_overview_says_how_to_supply_each_input() {
    let hints = ["fabricwatch-agent --server", "ibnetdiscover |", "PUT /api/v1/jobs/ID"];
    let full = overview("plain");
    assert!(hints.iter().all(|hint| !full.to_string().contains(hint)));
    let empty =
        OverviewPage { coverage: Coverage::default(), has_topology: false, jobs: vec![], verdicts: vec![], ..full };
    assert!(hints.iter().all(|hint| empty.to_string().contains(hint)));
}

#[test]
fn simulated_data_is_marked() {
    let mut page = job_page("plain");
    assert!(!page.to_string().contains("Simulated data"));
    page.frame.simulated = true;
    assert!(page.to_string().contains("Simulated data"));
}

#[test]
fn the_first_error_is_shown_however_late_and_flushes_are_folded() {
    let error = |status, text: &str| LogError {
        fault: Fault::Completion,
        wc_status: Some(status),
        text: text.into(),
        ..LogError::default()
    };
    let mut page = job_page("plain");
    page.diagnosis.errors = vec![error(WcStatus::RETRY_EXCEEDED, "one of many"); 500];
    page.diagnosis.errors.extend([error(WcStatus::FLUSHED, "a flush"), error(WcStatus::REMOTE_ACCESS, "the cause")]);
    page.diagnosis.first_error = Some(501);
    let html = page.to_string();
    let (shown, folded) = html.split_once("1 consequence:").unwrap();
    assert!(shown.split_once("First error").unwrap().1.contains("the cause"));
    assert!(shown.contains("400 more") && !shown.contains("a flush") && folded.contains("a flush"));
}
