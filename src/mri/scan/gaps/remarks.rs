//! Telling a user what a scan lacks by accident.
//!
//! Acceleration skips much of k-space, and about as much in every image, which deserves no remark. What does is a missing side, a few
//! holes in an otherwise full image, and images that have less than the others or other parts than they.

use super::span::AXIS_NAMES;
use super::{CountedImage, Gaps, MOST_NAMED, Reported, Span, UnacceleratedImage};

/// Patterns that shift from frame to frame differ by a line or two. An image with less than this share of the others' samples was cut
/// short.
const SHORT_OF_REGULAR: f64 = 0.9;
/// Random patterns differ by more, so one of them was cut short only if it has less than this share of the others' samples.
const SHORT_OF_RANDOM: f64 = 0.6;
/// A scan that skips more than this share of k-space is accelerated.
const MOST_BY_ACCIDENT: f64 = 0.1;

impl Gaps {
    /// All the remarks on a scan whose samples were counted, except of the kinds that have been `reported`.
    pub fn remarks(&self, reported: Reported) -> Vec<String> {
        let mut remarks = Vec::new();
        if !reported.margins {
            for (axis, span) in self.spans().iter().enumerate() {
                if span.is_one_sided() {
                    remarks.push(span.remark(axis));
                }
            }
        }
        if !reported.holes
            && let Some(remark) = self.holes("samples")
        {
            remarks.push(remark);
        }
        if !reported.incomplete_images
            && let Some(remark) = self.incomplete_images("samples")
        {
            remarks.push(remark);
        }
        remarks
    }

    /// A remark if even the fullest image has a few holes within its spans. `unit` is the word for what was counted, such as "lines".
    pub fn holes(&self, unit: &str) -> Option<String> {
        let room = self.fullest.room;
        let holes = room.saturating_sub(self.fullest.count);
        let is_accident = holes > 0 && (holes as f64) < MOST_BY_ACCIDENT * room as f64;
        if !is_accident {
            return None;
        }

        let subject = if self.images > 1 { "even the fullest image" } else { "k-space" };
        let remark = format!("{subject} is incomplete: {holes} of its {room} {unit} are missing");
        if self.emptiest.iter().flatten().all(|image| image.lacks_centre) {
            return Some(format!("warning: {remark}, and with them the centre, which holds most of the signal"));
        }
        Some(remark)
    }

    /// A remark that names the images with less than the others. `unit` is the word for what was counted, such as "lines".
    pub fn incomplete_images(&self, unit: &str) -> Option<String> {
        let mut named = Vec::new();
        for image in self.emptiest.iter().flatten() {
            if self.is_cut_short(image) {
                named.push(self.what_is_lacking(image, unit));
            }
        }
        if named.is_empty() {
            return self.different_parts();
        }

        let how_many = if self.fullest.skip_nothing() {
            (self.images - self.fullest.images).to_string()
        } else if named.len() == MOST_NAMED {
            format!("at least {MOST_NAMED}")
        } else {
            named.len().to_string()
        };
        Some(format!(
            "warning: k-space is incomplete in {how_many} of {} images (counted from 0): {}",
            self.images,
            named.join("; ")
        ))
    }

    /// Whether `image` has too little beside the others for a sampling pattern to explain.
    fn is_cut_short(&self, image: &CountedImage) -> bool {
        if image.count == self.fullest.count {
            return false;
        }
        // Beside an image that skips nothing, any less is a loss.
        if self.fullest.skip_nothing() {
            return true;
        }

        let mean_of_others = (self.total_count - image.count) as f64 / (self.images - 1) as f64;
        let is_regular = 2 * self.fullest.images > self.images || image.is_one_sided;
        let least_share = if is_regular { SHORT_OF_REGULAR } else { SHORT_OF_RANDOM };
        (image.count as f64) < mean_of_others * least_share
    }

    /// Says how much less `image` has than the fullest one.
    fn what_is_lacking(&self, image: &CountedImage, unit: &str) -> String {
        if image.count == 0 {
            return format!("{} is empty", image.place);
        }
        let most = self.fullest.count;
        let centre = if image.lacks_centre { " and the centre" } else { "" };
        format!("{} lacks {} of {most} {unit}{centre}", image.place, most - image.count)
    }

    /// A remark if the images have as much as one another, but not the same part of k-space.
    fn different_parts(&self) -> Option<String> {
        let UnacceleratedImage { place, spans, .. } = self.narrowest?;
        let of_all = self.spans?;
        let axis = (0..3).find(|&axis| spans[axis].width() + spans[axis].slack() < of_all[axis].width())?;
        let Span { first, last, len, .. } = spans[axis];
        Some(format!(
            "warning: k-space is incomplete, and the images have different parts of it: along {}, {place} has only positions \
             {first} to {last} of {len}",
            AXIS_NAMES[axis]
        ))
    }
}
