//! One page of a long list.

#[derive(Clone, Copy, Debug)]
pub struct Paging {
    /// Counts from 1.
    pub page: usize,
    pub per_page: usize,
    pub total: usize,
}

impl Paging {
    /// A page past the end is the last one: links come and go between visits.
    pub fn new(page: usize, per_page: usize, total: usize) -> Paging {
        Paging { page: page.clamp(1, total.div_ceil(per_page).max(1)), per_page, total }
    }

    pub fn rows(self) -> std::ops::Range<usize> {
        (self.page - 1) * self.per_page..self.total.min(self.page * self.per_page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_stay_within_the_rows() {
        let rows = |page, total| Paging::new(page, 50, total).rows();
        assert_eq!([rows(0, 120), rows(2, 120), rows(usize::MAX, 120), rows(3, 0)], [0..50, 50..100, 100..120, 0..0]);
    }
}
