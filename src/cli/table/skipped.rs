//! The lines of text that are not rows. Every line is the header, a row, refused, or counted here.

use serde::Serialize;
use tweedie::wording::{count, counted};

use super::layout::Layout;

/// A key of `--summary`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Skipped {
    pub above_header: u64,
    /// Labels, units or a rule, directly under the header.
    pub second_header: u64,
    pub blank: u64,
    pub comments: u64,
    /// Its position, as a row's is counted.
    #[serde(skip)]
    pub first_comment: Option<u64>,
}

impl Skipped {
    /// Adds `later` lines, whose positions count from `start`.
    pub fn add(&mut self, later: &Self, start: u64) {
        self.above_header += later.above_header;
        self.second_header += later.second_header;
        self.blank += later.blank;
        self.comments += later.comments;
        self.first_comment = self.first_comment.or(later.first_comment.map(|line| start + line));
    }

    /// Such as "3 lines: 2 above the header, 1 blank"; `None` if there are none.
    pub fn in_words(&self, layout: &Layout) -> Option<String> {
        let first = self.first_comment.map(|position| layout.line(position)).unwrap_or_default();
        let first = if self.comments > 1 { format!("the first is {first}") } else { first };
        let kinds = [
            (self.above_header, "above the header".into()),
            (self.second_header, "of a second header".into()),
            (self.blank, "blank".into()),
            (self.comments, format!("starting with # ({first})")),
        ];
        let lines = kinds.iter().map(|(lines, _)| lines).sum();
        let present = kinds.iter().filter(|(lines, _)| *lines > 0);
        let list = Vec::from_iter(present.map(|(lines, kind)| format!("{} {kind}", count(*lines))));
        (lines > 0).then(|| format!("{} skipped: {}", counted(lines, "line"), list.join(", ")))
    }
}
