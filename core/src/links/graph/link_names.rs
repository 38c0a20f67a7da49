//! Finds links by their id, by one end or by both, in the spellings that people and tools use.

use crate::links::{Fabric, Link, LinkEnd, LinkId, LinkIndex, short_switch_name};
use crate::model::Guid;
use crate::topology::NodeKind;

/// Every way to split the text is tried on every link, so it must be short. Two ends' names fit.
const LONGEST_NAME: usize = 600;
const MOST_WORDS: usize = 24;
const MOST_SPLITS_OF_AN_END: usize = 8;
const ARROWS: [&str; 6] = ["↔", "<-->", "<->", "<=>", "->", "→"];
/// Words that may stand between two ends.
const JOINERS: [&str; 4] = ["-", "--", "to", "and"];
/// What may stand between a node's name and its port, and between a device and its port.
const SEPARATORS: [char; 9] = [' ', ':', '/', '[', ']', '(', ')', '#', ','];

/// One way to read a text as a node and a port on it.
struct TypedEnd<'a> {
    node: String,
    host: Option<&'a str>,
    guid: Option<Guid>,
    lid: Option<u32>,
    /// Empty for any port.
    port: Vec<String>,
}

/// `["mlx5_0", "1"]` of `mlx5_0:1`, `mlx5_0/P1` and `mlx5_0 port 01`.
fn port_words(text: &str) -> Vec<String> {
    let lower = text.to_lowercase();
    let plain = |word: &str| {
        let digits = word.strip_prefix("port").or(word.strip_prefix('p')).unwrap_or(word);
        digits.parse::<u32>().map_or(word.to_owned(), |number| number.to_string())
    };
    lower.split(SEPARATORS).filter(|word| !["", "port"].contains(word)).map(plain).collect()
}

impl<'a> TypedEnd<'a> {
    fn new(fabric: &'a Fabric, node: &str, port: &str) -> TypedEnd<'a> {
        // A row gives the GUID after a name that several switches share.
        let last = node.rsplit(' ').next().filter(|word| word.starts_with("0x")).unwrap_or(node);
        TypedEnd {
            node: node.into(),
            host: fabric.hosts.resolve(node).filter(|_| !node.contains(SEPARATORS)),
            guid: super::lookup::guid(last),
            lid: node.strip_prefix("lid ").and_then(|number| number.parse().ok()),
            port: port_words(port),
        }
    }

    /// Each reading of these words. Names hold separators too, so the node may end at any of the last few.
    fn readings(fabric: &'a Fabric, words: &[&str]) -> Vec<TypedEnd<'a>> {
        if let ["port", port, "on" | "of", node @ ..] = words {
            return vec![TypedEnd::new(fabric, &node.join(" "), port)];
        }
        let text = words.join(" ");
        let splits = text.rmatch_indices(SEPARATORS).map(|(at, _)| at).take(MOST_SPLITS_OF_AN_END);
        splits.chain([text.len()]).map(|at| TypedEnd::new(fabric, &text[..at], &text[at..])).collect()
    }

    fn is_node_of(&self, fabric: &Fabric, end: &LinkEnd) -> bool {
        let is_typed = |name: &str| {
            let mut typed = self.node.split(' ');
            name.split_whitespace().all(|word| typed.next().is_some_and(|it| it.eq_ignore_ascii_case(word)))
                && typed.next().is_none()
        };
        let name = &end.end.node;
        match (end.kind, end.node) {
            _ if self.guid.is_some() && end.node == self.guid || self.lid.is_some() && end.lid == self.lid => true,
            (NodeKind::Adapter, _) => self.host == Some(name.as_str()) || is_typed(name),
            (NodeKind::Switch, Some(node)) if name.starts_with("MF0;") => {
                is_typed(name) || is_typed(short_switch_name(name)) || is_typed(fabric.switch_label(node))
            }
            _ => is_typed(name),
        }
    }

    fn is_port_of(&self, LinkEnd { end, .. }: &LinkEnd) -> bool {
        let number = end.port.to_string();
        match (&end.port_name, &end.device) {
            _ if self.port.is_empty() => true,
            (Some(name), _) => self.port == port_words(name) || self.port == [number],
            (None, Some(device)) => {
                [device, &format!("{device} {number}"), &number].iter().any(|it| self.port == port_words(it))
            }
            (None, None) => {
                // A label that is a number would be taken for another port's.
                let label = end.port_label.iter().filter(|label| label.parse::<u32>().is_err()).cloned();
                let spellings = [format!("{number}{}", end.label_in_brackets()), number];
                label.chain(spellings).any(|it| self.port == port_words(&it))
            }
        }
    }
}

impl Fabric {
    /// The links that `text` names: by id, by a port as in `leaf2 port 3`, or by both ends, with or without ports.
    pub fn links_named(&self, text: &str) -> Vec<LinkIndex> {
        let text = ARROWS.iter().fold(text.to_ascii_lowercase(), |text, arrow| text.replace(arrow, " - "));
        let words: Vec<&str> = text.split_whitespace().collect();
        if text.len() > LONGEST_NAME || words.len() > MOST_WORDS {
            return Vec::new();
        }
        let digits = Some(text.trim().trim_start_matches("link:")).filter(|digits| digits.len() == 16);
        let id = digits.and_then(|digits| digits.parse::<LinkId>().ok());
        let mut one_end = TypedEnd::readings(self, &words);
        one_end.retain(|typed| !typed.port.is_empty());
        let two_ends = (1..words.len()).map(|at| {
            let far = &words[at + usize::from(JOINERS.contains(&words[at]))..];
            (TypedEnd::readings(self, &words[..at]), TypedEnd::readings(self, far))
        });
        let two_ends: Vec<_> = two_ends.collect();
        let fits = |readings: &[TypedEnd], end: &LinkEnd| {
            readings.iter().any(|typed| typed.is_node_of(self, end) && typed.is_port_of(end))
        };
        let joins = |a, b| two_ends.iter().any(|(near, far)| fits(near, a) && fits(far, b));
        let is_named = |index: &LinkIndex| {
            let link @ Link { ends, .. } = &self.links[*index];
            id.is_some_and(|id| link.ids().any(|own| own == id))
                || ends.iter().any(|end| fits(&one_end, end))
                || matches!(&ends[..], [a, b] if joins(a, b) || joins(b, a))
        };
        (0..self.links.len()).filter(is_named).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;

    fn named(text: &str) -> Vec<String> {
        let fabric = Site::new(6, 2).fabric();
        fabric.links_named(text).into_iter().map(|index| fabric.links[index].name()).collect()
    }

    #[test]
    fn each_spelling_of_an_end_or_of_both_finds_the_link() {
        let link = "n6 mlx5_0:1 ↔ leaf2 port 3";
        for text in [
            link,
            "leaf2 port 3",
            " LEAF2  Port 03 ",
            "leaf2 3",
            "leaf2:3",
            "leaf2/P3",
            "leaf2[3]",
            "leaf2 port3",
            "leaf2, port #3",
            "port 3 on leaf2",
            "0x000000000000a002 port 3",
            "n6 mlx5_0",
            "n6:mlx5_0:1",
            "n6.cluster mlx5_0/1",
            "n6 mlx5_0 port 1",
            "lid 106 port 1",
            "leaf2 port 3<->n6 mlx5_0:1",
            "n6 mlx5_0:1 leaf2 port 3",
            "n6 mlx5_0 to leaf2",
        ] {
            assert_eq!(named(text), [link], "{text}");
        }
    }

    #[test]
    fn an_id_finds_its_link_and_two_nodes_all_between_them() {
        let link = Site::new(6, 2).fabric().links.remove(0);
        for text in [link.id.to_string(), format!("link:{}", link.id).to_uppercase()] {
            assert_eq!(named(&text), [link.name()]);
        }
        assert_eq!(named("n1 ↔ leaf1").len(), 2);
        assert_eq!(named("spine2 leaf1"), ["leaf1 port 32 ↔ spine2 port 1"]);
    }

    #[test]
    fn a_node_alone_or_a_wrong_port_names_no_link() {
        for text in
            ["", "leaf2", "n6", "n5 n6", "n[5-6]", "leaf2 port 30", "leaf2 port", "n6 mlx5_0:1 ↔ leaf2 port 2", "↔"]
        {
            assert_eq!(named(text), [""; 0], "{text}");
        }
    }
}
