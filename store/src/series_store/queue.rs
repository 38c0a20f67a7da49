//! The requests that wait for the series store.

use std::collections::VecDeque;

/// Before compression. VictoriaMetrics takes 32 MB, and Mimir 100 MB.
const REQUEST_BYTES: usize = 2 << 20;
/// After compression. Past this the oldest are dropped, which leaves a gap in the charts.
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Queue {
    /// Live samples, and late ones. They go apart, since Prometheus refuses a whole request for one sample out of order.
    filling: [Vec<u8>; 2],
    /// Compressed, the oldest first.
    requests: VecDeque<Vec<u8>>,
    pub bytes: usize,
    /// Requests that were dropped or refused.
    pub lost: u64,
}

impl Queue {
    /// Encoded requests can be joined, since their only field is a list.
    pub fn add(&mut self, request: &[u8], is_late: bool) {
        self.filling[usize::from(is_late)].extend_from_slice(request);
        if self.filling.iter().any(|filling| filling.len() >= REQUEST_BYTES) {
            self.close();
        }
    }

    /// Turns what has been added into requests, and returns how many wait.
    pub fn close(&mut self) -> usize {
        for filled in std::mem::take(&mut self.filling).into_iter().filter(|filled| !filled.is_empty()) {
            let mut request = snap::raw::Encoder::new().compress_vec(&filled).expect("it is far below 4 GiB");
            request.shrink_to_fit();
            self.bytes += request.len();
            self.requests.push_back(request);
        }
        while self.bytes > MOST_BYTES && self.take().is_some() {
            self.lost += 1;
        }
        self.requests.len()
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        self.requests.pop_front().inspect(|request| self.bytes -= request.len())
    }

    pub fn put_back(&mut self, request: Vec<u8>) {
        self.bytes += request.len();
        self.requests.push_front(request);
    }
}
