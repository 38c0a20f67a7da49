//! One small fabric, as each of ibdiagnet, OpenSM, iblinkinfo and UFM writes it.

use super::{Import, ImportError, run_time};
use crate::links::{Fabric, Layout};
use crate::model::{Guid, LinkLayer, Time};
use crate::telemetry::Observations;
use crate::topology::Cabling;

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("../../../fixtures/audit/", $name))
    };
}

const DB_CSV: &str = fixture!("ibdiagnet2.db_csv");
const LABELLED: [&str; 4] = [
    DB_CSV,
    fixture!("ibdiagnet2.ibnetdiscover"),
    fixture!("ibdiagnet2.net_dump"),
    fixture!("ibdiagnet2.net_dump_ext"),
];
const UNLABELLED: [&str; 3] = [fixture!("opensm-subnet.lst"), fixture!("iblinkinfo.txt"), fixture!("iblinkinfo-l.txt")];
const KEY: &str = "5ec2e7c0de";

fn parse(text: &str) -> Result<Import, ImportError> {
    super::parse(text.as_bytes(), None)
}

fn fabric(texts: &[&str]) -> Fabric {
    let cabling = texts.iter().fold(Cabling::default(), |held, text| {
        let import = parse(text).unwrap();
        held.updated([import.cables, held.cables_of(&import.wires)].concat(), import.complete, Time(0))
    });
    Fabric::build(&cabling, &Observations::default(), Time(0))
}

fn names(fabric: &Fabric) -> Vec<String> {
    let mut names = Vec::from_iter(fabric.links.iter().map(|link| fabric.link_label(link)));
    names.sort();
    names
}

#[test]
fn every_layout_gives_the_same_links_however_it_was_saved() {
    let links = |text: &str| {
        let described = |link: &crate::links::Link| {
            (
                link.id,
                link.public_ends(),
                link.rate.clone(),
                Vec::from_iter(link.ends.iter().map(|it| (it.kind, it.lid))),
            )
        };
        Vec::from_iter(fabric(&[text]).links.iter().map(described))
    };
    let wanted = links(DB_CSV);
    assert_eq!((wanted.len(), wanted[0].2.as_ref().unwrap().mbps), (6, 400_000));
    for text in LABELLED.into_iter().chain(UNLABELLED) {
        assert_eq!((links(text), parse(text).unwrap().unknown.count), (wanted.clone(), 0), "{text}");
        let captured =
            format!("\u{feff}=~=~= PuTTY log\r\n\x1b[1mme@head:~$\x1b[0m cat it\r\n{}$ ", text.replace('\n', "\r\n"));
        assert_eq!(links(&captured), wanted, "{text}");
    }
}

#[test]
fn a_label_is_shown_names_its_link_and_outlives_an_import_that_lacks_it() {
    for (labelled, unlabelled) in LABELLED.into_iter().zip(UNLABELLED.into_iter().cycle()) {
        let fabric = fabric(&[labelled, unlabelled]);
        assert_eq!(names(&fabric)[3], "n03 mlx5_0:1 ↔ leaf1 port 3 (1/2/1)");
        for name in ["leaf1 1/2/1", "leaf1 port 3", "leaf1 port 3 (1/2/1)"] {
            assert_eq!(fabric.links_named(name), fabric.links_of_host("n03"), "{name}");
        }
    }
}

#[test]
fn a_spreadsheets_copy_of_a_db_csv_gives_the_same_cables() {
    let resaved = DB_CSV.replace("\"1/2/1\"", "01/02/2001").replace("\"1/1/1\"", "1/1/1").replace('\n', ",,,\r\n");
    for text in [resaved.replace(',', ";"), resaved.replace(',', "\t"), resaved] {
        assert_eq!(parse(&text).unwrap().cables, parse(DB_CSV).unwrap().cables);
    }
}

#[test]
fn a_db_csv_that_is_cut_or_of_a_part_of_the_fabric_marks_nothing_missing() {
    let trunk = "0x00000000000000a0,7,0x00000000000000b0,3\n";
    let cut = &DB_CSV[..DB_CSV.find(trunk).unwrap() + trunk.len() - 1];
    let read =
        [DB_CSV, cut, &DB_CSV.replace(trunk, "")].map(|text| parse(text).map(|it| (it.cables.len(), it.complete)));
    assert_eq!(read, [Ok((6, true)), Ok((5, false)), Ok((5, false))]);
}

#[test]
fn adaptive_routing_comes_from_ar_info_or_the_log() {
    assert_eq!(parse(DB_CSV).unwrap().adaptive, [(Guid(0xa0), false), (Guid(0xb0), true)]);
    assert_eq!(parse(&DB_CSV.replace("AR_INFO", "OTHER")).unwrap().adaptive, []);
    let log = fixture!("ibdiagnet2.log");
    let read = [log, &log.replace("on 1 ", "on 0 ")].map(|text| parse(text).unwrap().subnet_is_adaptive);
    assert_eq!(read, [Some((Guid(0x11), true)), Some((Guid(0x11), false))]);
    for text in LABELLED.into_iter().chain([log]) {
        assert_eq!(run_time(text), "2026-01-05T10:00:00Z".parse().ok());
    }
}

#[test]
fn a_file_whose_links_are_mostly_unread_is_refused_in_every_layout() {
    let list = "host,device,switch,port\nn1,mlx5_0,leaf1,1\nn2,,leaf1,2\nn3;mlx5_0;leaf1;3\n";
    let ports = "CA 4 1 0x11 4x DDR - SW 9 1 0xa0 ( 'a' - 'b' )\nCA 5 1 0x21 4x DDR - ?\nCA 6 1 0x31 4x DDR - ?\n";
    let lldp = "a: lldp.e1.chassis.name=x\na: lldp.e1.port.ifname=swp1\na: lldp.e2.via=LLDP\na: lldp.e3.via=LLDP\n";
    for text in [
        DB_CSV.replace("mlx5_0\",1", "mlx5_0\",?"),
        LABELLED[1].replace("](1/", "]<1/").replace("](B", "]<B").replacen("]<1/", "](1/", 1),
        LABELLED[2].replace("mlx5_0\"", "mlx5_0"),
        LABELLED[3].replace("(B9D0F0/0/0/1)", ""),
        UNLABELLED[0].replace("{ CA ", "{ C/A "),
        UNLABELLED[1].replace("CA: ", "Adapter: "),
        list.into(),
        ports.into(),
        lldp.into(),
    ] {
        assert!(matches!(parse(&text), Err(ImportError::MostlyUnread { .. })), "{text}: {:?}", parse(&text));
    }
    let spares = format!("host,device,switch,port\nn1,mlx5_0,leaf1,1\n{}", "spare,,leaf1,9\n".repeat(5));
    assert_eq!(parse(&spares).unwrap().wires.len(), 1);
}

#[test]
fn no_key_is_kept_or_quoted() {
    let rows = &DB_CSV[DB_CSV.find(",0,0x0000005e").unwrap()..DB_CSV.find("END_PORTS").unwrap()];
    let keys = format!("0x0000000000000011 0x000000{KEY}\n");
    let commands =
        [format!("$ iblinkinfo -y 0x{KEY}"), format!("$ ibdiagnet --m_key={KEY}"), format!("Mkey:....0x{KEY}")];
    let captures = commands.iter().flat_map(|command| [command.clone(), format!("{command}\n{}", UNLABELLED[1])]);
    for text in captures.chain([rows, &keys, fixture!("ibdiagnet2.log")].into_iter().chain(LABELLED).map(String::from))
    {
        let read = format!("{:?}", parse(&text));
        assert!(!read.contains(KEY), "{read}");
    }
    assert!(parse(&keys).is_err());
}

const NDT: &str = "rack #,U height,#Fields:StartDevice,StartPort,StartDeviceLocation,EndDevice,EndPort,State\n\
                   ,,leaf1,Port 1,,n01 mlx5_0,Port 1,Active\n\
                   ,,n02,n02 ibp11s0f0,,leaf1,Port 2,Active\n\
                   ,,leaf1,Port 7,,spine1,Port 3,Active\n\
                   ,,leaf1,Port 8,,,,Disabled\n\
                   ,,leaf1,Port 65,,Mellanox Technologies Aggregation Node,Port 1,Active\n";

#[test]
fn ufms_sheets_give_infiniband_links() {
    let point_to_point =
        "Rack,U,Name,HCA/Port,Rack,U,Name,Port\nA1,20,n01,2,A1,40,leaf1,1/2\nA1,40,leaf2,33,B1,40,spine1,1\n";
    let unified = "A-Node,A-Port,Z-Node,Z-Port,Protocol\nn01,ibp3s0,leaf1,sw1p1,ib\nn01,1,nvsw1,1,nvlink\n";
    for (text, count, wanted) in [
        (NDT, 3, &["n01 mlx5_0:1 ↔ leaf1 port 1", "n02 ibp11s0f0:1 ↔ leaf1 port 2"][..]),
        (point_to_point, 2, &["n01 mlx5_1:1 ↔ leaf1 1/2"]),
        (unified, 1, &["n01 ibp3s0:1 ↔ leaf1 sw1p1"]),
    ] {
        let fabric = fabric(&[text]);
        assert_eq!(fabric.links.len(), count);
        assert_eq!(Vec::from_iter(names(&fabric).into_iter().filter(|name| name.starts_with("n0"))), wanted);
        assert!(Layout::of(&fabric).subnets.iter().all(|subnet| subnet.link_layer == LinkLayer::InfiniBand));
    }
}

#[test]
fn a_sheet_and_a_discovery_of_the_same_cables_give_each_once() {
    for texts in [[NDT, DB_CSV], [DB_CSV, NDT]] {
        assert_eq!(names(&fabric(&texts)), names(&fabric(&[DB_CSV])));
    }
}
