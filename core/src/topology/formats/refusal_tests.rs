//! Files that must be refused with their cause, or read in spite of how they were saved.

use super::{ImportError, MOST_LLDP_LINES, parse};

const LIST: &str = "host,device,switch,port,note\nn1,mlx5_0,leaf1,1,\nn2,mlx5_0,leaf1,2,\nn3,mlx5_0,leaf1,3,\n";

#[test]
fn a_stray_quote_loses_no_rows_in_silence() {
    for stray in ["1,\"long cable", "\"1,"] {
        let text = LIST.replace("1,\nn2", &format!("{stray}\nn2"));
        assert_eq!(parse(text.as_bytes(), None).unwrap_err(), ImportError::UnclosedQuote(2), "{text}");
    }
    let noted = LIST.replace("1,\nn2", "1,\"long,\nblue, bent\"\nn2");
    assert_eq!(parse(noted.as_bytes(), None).unwrap().wires.len(), 3);
}

#[test]
fn what_cannot_be_seen_in_a_cell_is_no_part_of_a_name() {
    let clean = parse(LIST.as_bytes(), None).unwrap().wires;
    for cell in ["mlx5_0\0\0", "\u{200b}mlx5_0\u{a0}", "\"mlx5_0 \n(left slot)\""] {
        assert_eq!(parse(LIST.replace("mlx5_0", cell).as_bytes(), None).unwrap().wires, clean, "{cell:?}");
    }
}

#[test]
fn a_workbook_or_an_archive_is_named_as_no_text() {
    let unmarked_utf16: Vec<u8> = LIST.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&b"PK\x03\x04\x14\0\x06\0[Content_Types].xml"[..], b"\x1f\x8b\x08\0\0\0\0\0\0\x03K", &unmarked_utf16]
    {
        assert_eq!(parse(bytes, None).unwrap_err(), ImportError::NotText);
    }
}

#[test]
fn one_nodes_neighbours_are_bounded_and_blank_lines_do_not_count() {
    let neighbour = "lldp.ens1.chassis.name=leaf1\nlldp.ens1.port.ifname=swp1\n";
    let with = |line: &str| parse((neighbour.to_owned() + &line.repeat(MOST_LLDP_LINES)).as_bytes(), Some("n1"));
    assert_eq!(with("\n").unwrap().wires.len(), 1);
    assert_eq!(with("x\n").unwrap_err(), ImportError::TooManyLldpLines("n1".into()));
}
