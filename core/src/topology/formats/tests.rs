use super::*;
use crate::model::Guid;
use crate::topology::Cabling;

fn parse(bytes: &[u8]) -> Result<Import, ImportError> {
    super::parse(bytes, None)
}

const BLOCKS: &str = r#"#
# Topology file: generated on Mon Jan  5 10:00:00 2026
vendid=0x2c9
devid=0xd2f0
sysimgguid=0xa0
switchguid=0xa0(a0)
Switch	41 "S-00000000000000a0"		# "MF0;leaf "A":MQM8700/U1" enhanced port 0 lid 9 lmc 0
[1]	"H-0000000000000010"[1](11) 		# "n01 mlx5_0" lid 4 4xHDR
[41]	"H-00000000000000a8"[1](a8) 		# "Mellanox Technologies Aggregation Node" lid 65535 4xHDR

devid=0x101b
caguid=0x10
Ca	2 "H-0000000000000010"		# "n01 mlx5_0"
[1](11) 	"S-00000000000000a0"[1]		# lid 4 lmc 1 "MF0;leaf "A":MQM8700/U1" lid 9 4xHDR

caguid=0xa8
Ca	1 "H-00000000000000a8"		# "Mellanox Technologies Aggregation Node"
[1](a8) 	"S-00000000000000a0"[41]		# lid 65535 lmc 0 "MF0;leaf "A":MQM8700/U1" lid 9 4xHDR
"#;

#[test]
fn each_cable_comes_once_with_both_ends() {
    let import = parse(BLOCKS.as_bytes()).unwrap();
    assert!(import.complete && import.unknown.count == 0);
    let [host, sharp] = &import.cables[..] else { panic!("{:?}", import.cables) };
    let [adapter, switch] = &host.ends;
    assert_eq!((adapter.node.0, adapter.lid, adapter.lmc, adapter.model), (0x11, Some(4), 1, Some(0x101b)));
    assert_eq!((&*switch.description, switch.port, switch.lid), (r#"MF0;leaf "A":MQM8700/U1"#, 1, Some(9)));
    assert_eq!(host.rate.as_ref().unwrap().mbps, 200_000);
    assert_eq!((sharp.ends[0].kind, sharp.ends[0].lid), (NodeKind::Sharp, None));
}

#[test]
fn a_terminal_capture_reads_as_the_clean_file() {
    let clean = parse(BLOCKS.as_bytes()).unwrap().cables;
    let captured = format!("\u{feff}=~= terminal log =~=\r\n{}$ exit", BLOCKS.replace('\n', "\r\n").replace('\t', ""));
    let import = parse(captured.as_bytes()).unwrap();
    assert_eq!((import.cables, import.unknown.count), (clean.clone(), 2));
    assert_eq!(parse(BLOCKS.replace('\n', "\r").as_bytes()).unwrap().cables, clean);
}

#[test]
fn a_cut_file_is_not_complete() {
    let import = parse(BLOCKS.split("caguid=0xa8").next().unwrap().as_bytes()).unwrap();
    assert_eq!((import.cables.len(), import.complete), (2, false));
}

#[test]
fn the_ports_layout_skips_empty_ports() {
    let text = "DR path slid 0; dlid 0; 0,1 -> new Switch {00000000000000a0} portnum 0 lid 0-0 \"\"\n\
        SW 9  1 0x00000000000000a0 4x DDR - CA 4 1 0x0000000000000011 ( ' leaf - A ' - 'n01 HCA-1' )\n\
        SW 9  2 0x00000000000000a0 4x ???      ' leaf - A '\n\
        CA 4  1 0x0000000000000011 4x DDR - SW 9 1 0x00000000000000a0 ( 'n01 HCA-1' - ' leaf - A ' )\n";
    let import = parse(text.as_bytes()).unwrap();
    assert_eq!((import.cables.len(), import.complete, import.unknown.count), (1, true, 0));
    assert_eq!(&*import.cables[0].ends[1].description, "leaf - A");
    assert_eq!(import.cables[0].rate.as_ref().unwrap().mbps, 20_000);
}

#[test]
fn other_text_is_refused_with_its_first_line() {
    assert_eq!(parse(b"\nDear admin,\n").unwrap_err(), ImportError::NoTopology(2, "Dear admin,".into()));
    assert_eq!(parse(b" \r\n").unwrap_err(), ImportError::Empty);
    assert_eq!(parse(b"vendid=0x2c9\n").unwrap_err(), ImportError::NoCables);
}

#[test]
fn a_file_of_empty_ports_loads_and_marks_nothing_missing() {
    let import = parse(b"SW 479 22 0x00000000000000a0 4x QDR     a switch").unwrap();
    assert_eq!((import.cables.len(), import.complete), (0, false));
}

#[test]
fn the_ports_layout_after_the_default_one_changes_nothing() {
    let site = Cabling { cables: parse(BLOCKS.as_bytes()).unwrap().cables };
    let line =
        "CA 4 1 0x0000000000000011 4x HDR - SW 9 1 0x00000000000000a0 ( 'n01 mlx5_0' - 'MF0;leaf \"A\":MQM8700/U1' )";
    assert_eq!(site.updated(parse(line.as_bytes()).unwrap().cables, false, crate::model::Time(0)), site);
}

const TABLES: &str = "Unicast lids [0x0-0x1a] of switch DR path slid 0; dlid 0; 0,1 guid 0x00000000000000a0 (leaf):
  Lid  Out   Destination
       Port     Info
0x0001 009 : (Channel Adapter portguid 0x0000000000000011: 'n01 mlx5_0')
0x0002 255 : (illegal port)
0x001a 010
3 lids dumped
Multicast mlids [0xc000-0xc3ff] of switch Lid 9 guid 0x00000000000000a0 (leaf):
     Ports: 0 1 2
 MLid
0xc000        x x
1 valid mlids dumped
Unicast lids [0-26] of switch Lid 3 guid 0x00000000000000b0 ('spine'):
0x0001 001 # Channel Adapter portguid 0x0000000000000011: 'n01 mlx5_0'
0x001a 012 # Switch portguid 0x00000000000000c0: 'other'
";

fn ports(import: &Import, switch: u64) -> [Option<u32>; 3] {
    [1, 2, 0x1a].map(|lid| import.routes.port(Guid(switch), lid))
}

#[test]
fn tables_are_read_in_each_tools_layout() {
    let import = parse(TABLES.as_bytes()).unwrap();
    assert_eq!((ports(&import, 0xa0), ports(&import, 0xb0)), ([Some(9), None, Some(10)], [Some(1), None, Some(12)]));
    assert_eq!((import.unknown.count, import.names.len()), (0, 0));
    assert_eq!(parse(TABLES.replace("lids", "\x1b[01;31mlids\x1b[m").as_bytes()).unwrap().routes, import.routes);
}

#[test]
fn a_cut_row_or_a_lost_heading_gives_no_wrong_port() {
    let cut = parse(TABLES.split("2 # Switch").next().unwrap().as_bytes()).unwrap();
    assert_eq!((ports(&cut, 0xb0), cut.unknown.count), ([Some(1), None, None], 1));
    let kept: Vec<&str> = TABLES.lines().filter(|line| !line.contains("dumped") && !line.contains("spine")).collect();
    let headless = parse(kept.join("\n").as_bytes()).unwrap();
    assert_eq!((ports(&headless, 0xa0), headless.unknown.count), ([Some(9), None, Some(10)], 2));
}

#[test]
fn a_name_map_renames_switches_and_adapters_by_their_node_guids() {
    let map = "# rack 1\n0x00000000000000A0 \"leaf 1\" # top\n0x10\tgpu01 mlx5_0\n0xa0 \"again\"\n";
    let names = parse(map.as_bytes()).unwrap().names;
    let cabling = Cabling { cables: parse(BLOCKS.as_bytes()).unwrap().cables }.named(&names);
    assert_eq!(cabling.cables[0].ends.each_ref().map(|plug| &*plug.description), ["gpu01 mlx5_0", "leaf 1"]);
}

#[test]
fn other_tools_rows_are_no_name_map() {
    let link_info = "CA: n01 mlx5_0:\n 0x0000000000000011 5 1[  ] ==( 4X Active/ LinkUp)==> 9 8[  ] \"leaf\" ( )\n";
    let backtrace = "Segmentation fault\nBacktrace:\nthread 1\n0x00007f0000001000 main\n";
    assert!(matches!(parse(link_info.as_bytes()), Err(ImportError::MostlyUnread { read: 0, line: 2, .. })));
    assert!(matches!(parse(backtrace.as_bytes()), Err(ImportError::NoTopology(1, _))));
}

fn cables(text: &str, host: Option<&str>) -> Vec<String> {
    let import = super::parse(text.as_bytes(), host).unwrap();
    let end = |plug: &CableEnd| format!("{:?} {} {}", plug.kind, plug.description, plug.interface.as_ref().unwrap());
    let cables = Cabling::default().cables_of(&import.wires);
    let mut cables: Vec<String> = cables.iter().map(|it| it.ends.each_ref().map(end).join(", ")).collect();
    cables.sort();
    cables
}

#[test]
fn a_cabling_list_reads_the_same_however_a_spreadsheet_saved_it() {
    let wanted = ["Adapter n01 mlx5_0, Switch leaf1 7", "Adapter n02 ens1f0, Switch leaf1 Eth1/2"];
    for text in [
        "host,device,switch,port\nn01,mlx5_0,leaf1,7\nn02,ens1f0,leaf1,Eth1/2",
        "\u{feff}sep=;\r\nPod 2;;;\r\n;;;\r\nSwitch Name;Switch Port;Note;Hostname;NIC\r\n\
         leaf1;7,0;\"a;\r\nb\";n01;mlx5_0\r\n;;;;\r\n leaf1 ;'Eth1/2;;n02;ens1f0\r\n",
        "Host\tRDMA device\tPort\tSwitch\tSwitch port\rn01\tmlx5_0\t1\tleaf1\t7\rn02\tens1f0\t\tleaf1\tEth1/2\r",
        "ID,Device A,Termination A,Device B,Termination B\n1,leaf1,7,n01,mlx5_0\n2,n02,ens1f0,leaf1,Eth1/2\n",
        "side_a_device,side_a_name,side_b_device,side_b_name\nn01,mlx5_0,leaf1,7\nleaf1,7,n01,mlx5_0\nn02,ens1f0,leaf1,Eth1/2",
    ] {
        assert_eq!(cables(text, None), wanted, "{text}");
    }
    let unicode: Vec<u8> =
        "\u{feff}host\tnic\tswitch\tport\r\nn01\teth2\tleaf1\t7".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse(&unicode).unwrap().wires[0][1].interface, "7");
}

#[test]
fn a_lists_mistakes_are_named_with_their_lines() {
    let list = |rows: &str| parse(format!("host,device,switch,port\nn01,mlx5_0,leaf1,swp1\n\n{rows}").as_bytes());
    assert!(matches!(parse(b"host,device,switch,port\nn01,,leaf1,1"), Err(ImportError::NoneUsable(2, _))));
    assert_eq!(list("n02,mlx5_0,leaf1,03-Jan").unwrap_err(), ImportError::PortIsDate(4, "03-Jan".into()));
    assert_eq!(list("n02,mlx5_0,leaf1,1").unwrap_err(), ImportError::CabledTwice(4, "leaf1 1".into(), 2));
    assert_eq!(
        list(",mlx5_1,leaf2,1").unwrap().unknown.examples,
        [(4, "a node or a port is missing: ,mlx5_1,leaf2,1".into())]
    );
}

/// What lldpd 1.0.16 printed at each end of two virtual cables.
macro_rules! captured {
    ($node:literal) => {
        [
            include_str!(concat!("../../../fixtures/lldp/", $node, ".txt")),
            include_str!(concat!("../../../fixtures/lldp/", $node, ".keyvalue")),
            include_str!(concat!("../../../fixtures/lldp/", $node, ".json")),
            include_str!(concat!("../../../fixtures/lldp/", $node, ".json0")),
        ]
    };
}

#[test]
fn lldp_gives_the_same_cables_in_each_format_and_from_either_end() {
    let wanted = [
        "Adapter n01 ens1f0np0, Switch leaf1.example.org swp1",
        "Adapter n01 ens2f0np0, Switch leaf1.example.org swp2s1",
    ];
    for (node, texts) in [("n01", captured!("host")), ("leaf1.example.org", captured!("switch"))] {
        for text in texts {
            assert_eq!(cables(text, Some(node)), wanted, "{text}");
            assert_eq!(cables(&format!("$ lldpctl\n{text}$ exit\n"), Some(node)), wanted, "{text}");
            let gathered: String = text.lines().map(|line| format!("{node}: {line}\nn09: no route\n")).collect();
            assert_eq!(cables(&gathered, None), wanted, "{gathered}");
            assert_eq!(parse(text.as_bytes()).unwrap_err(), ImportError::WhoseNeighbours);
        }
    }
}

#[test]
fn lldp_with_one_nameless_neighbour_or_with_several_on_a_port() {
    let nameless = r#"{"lldp":{"interface":{"eth2":{"chassis":{"id":{"type":"mac","value":"02:00:00:00:00:01"}},
        "port":{"id":{"type":"local","value":"523"},"descr":"et-0/0/4"}}}}}"#;
    assert_eq!(cables(nameless, Some("n01")), ["Adapter n01 eth2, Switch 02:00:00:00:00:01 et-0/0/4"]);
    let neighbour = |interface: &str, name: &str| {
        format!("lldp.{interface}.via=LLDP\nlldp.{interface}.chassis.name={name}\nlldp.{interface}.port.ifname=swp1\n")
    };
    let flooded = neighbour("eno1", "a") + &neighbour("eno1", "b") + &neighbour("ens1.100", "leaf1");
    assert_eq!(cables(&flooded, Some("n01")), ["Adapter n01 ens1.100, Switch leaf1 swp1"]);
    assert_eq!(super::parse(flooded.as_bytes(), Some("n01")).unwrap().unknown.count, 1);
    let cut = super::parse(&nameless.as_bytes()[..60], Some("n01"));
    assert_eq!(cut.unwrap_err(), ImportError::BrokenJson(1, "it is cut short"));
}
