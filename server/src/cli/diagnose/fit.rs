//! Chooses what of a report fits one screen.

use crate::cli::output::{BOLD, DIM, Line, Screen};

pub struct Section {
    pub heading: String,
    pub items: Vec<Item>,
}

pub struct Item {
    /// The item's priority: items with the highest value are left out first.
    pub wait: usize,
    pub lines: Vec<Line>,
}

/// `top` is always shown. An item is shown whole or not at all, and keeps its place in its section.
pub fn fit(top: Vec<Line>, sections: &[Section], screen: Screen) -> Vec<Line> {
    let count = sections.iter().map(|section| section.items.len()).sum::<usize>();
    let page = |shown: &[(usize, usize)]| {
        let mut lines = top.clone();
        for (at, section) in sections.iter().enumerate() {
            let items = section.items.iter().enumerate().filter(|(index, _)| shown.contains(&(at, *index)));
            for (nth, (_, item)) in items.enumerate() {
                if nth == 0 {
                    lines.push(Line::default());
                    lines.extend(screen.paragraph(BOLD, "", &section.heading));
                }
                lines.extend_from_slice(&item.lines);
            }
        }
        if shown.len() < count {
            lines.push(Line::new(DIM, &format!("({} more with --full)", count - shown.len())));
        }
        lines
    };
    let mut by_need: Vec<_> = (sections.iter().enumerate())
        .flat_map(|(at, section)| (0..section.items.len()).map(move |index| (at, index)))
        .collect();
    let whole = page(&by_need);
    if screen.rows_of(&whole) <= screen.rows {
        return whole;
    }
    by_need.sort_by_key(|(at, index)| sections[*at].items[*index].wait);
    let (mut shown, mut full) = (Vec::new(), Vec::new());
    for (at, index) in by_need {
        shown.push((at, index));
        // Once an item does not fit, skip the rest of its section, so that no shorter, less important item replaces
        // it.
        if full.contains(&at) || screen.rows_of(&page(&shown)) > screen.rows {
            shown.pop();
            full.push(at);
        }
    }
    page(&shown)
}
