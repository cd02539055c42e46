//! A plot as a standalone SVG element: marks in the data's units in, markup out.
//!
//! Plotting libraries write an element for each dot. Here dots share a path, which keeps a page under 2 MB.

pub mod axis;

use std::fmt::Write;

use askama::Template;

use self::axis::Axis;
use crate::wording::shortened;

pub type Point = (f64, f64);

/// Rows in a scatter plot. At about 14 bytes a dot, the 12 plots of the fullest page take 840 kB.
pub const DOTS: usize = 5_000;

/// How far beyond the central 90% of the rows a scatter plot reaches, in widths of that 90%.
pub const SCATTER_REACH: f64 = 3.0;

/// Colours that readers with the common kinds of colour blindness can tell apart (Okabe and Ito).
pub const BLUE: &str = "#0072b2";
pub const ORANGE: &str = "#d55e00";
pub const GREEN: &str = "#009e73";
pub const PALETTE: [&str; 6] = [BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9"];
pub const GREY: &str = "#7a828c";
pub const BLACK: &str = "#1c2127";

/// The mean width of a character of a label, in pixels; a little over, as fonts differ.
const CHARACTER: f64 = 7.2;
const LEGEND_LINE: f64 = 18.0;
const LEGEND_SWATCH: f64 = 24.0;

/// The dots of one path do not darken each other, so a cloud is drawn in this many layers.
const DOT_LAYERS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Small dots, fainter as there are more of them.
    Cloud,
    /// Large solid dots.
    Dots,
    Line,
    Dashes,
    /// A separate stroke between each two points.
    Strokes,
    /// A translucent polygon.
    Area,
}

struct Mark {
    shape: Shape,
    colour: &'static str,
    points: Vec<Point>,
    legend: String,
}

pub struct Plot {
    kind: &'static str,
    title: String,
    width: f64,
    height: f64,
    x: Axis,
    y: Axis,
    marks: Vec<Mark>,
}

impl Plot {
    /// `kind` becomes the element's class; `title` heads it and describes it to a screen reader.
    pub fn new(kind: &'static str, title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { kind, title: title.into(), width: 720.0, height: 420.0, x, y, marks: Vec::new() }
    }

    pub fn sized(self, (width, height): (f64, f64)) -> Self {
        Self { width, height, ..self }
    }

    /// Draws over what is there. A mark with an empty `legend` stays out of the legend.
    pub fn draw(
        &mut self,
        shape: Shape,
        colour: &'static str,
        legend: impl Into<String>,
        points: impl IntoIterator<Item = Point>,
    ) {
        let points: Vec<_> = points.into_iter().collect();
        if points.iter().any(|(x, y)| x.is_finite() && y.is_finite()) {
            self.marks.push(Mark { shape, colour, points, legend: legend.into() });
        }
    }

    /// Shades the area between two curves.
    pub fn band(
        &mut self,
        colour: &'static str,
        legend: impl Into<String>,
        x: &[f64],
        low: &[f64],
        high: &[f64],
    ) {
        let outline = x.iter().zip(low).chain(x.iter().zip(high).rev());
        self.draw(Shape::Area, colour, legend, outline.map(|(&x, &y)| (x, y)));
    }

    /// Draws the line y = x.
    pub fn diagonal(&mut self, legend: &str) {
        self.draw(Shape::Dashes, BLACK, legend, [self.x.low, self.x.high].map(|v| (v, v)));
    }

    pub fn svg(&self) -> String {
        let longest = self.y.ticks.iter().map(|tick| tick.label.chars().count()).max().unwrap_or(0);
        let left = (CHARACTER * longest.max(4) as f64 + 30.0).round();
        let width = self.width - left - 16.0;
        let legend = self.legend(left);
        let top = legend.last().map_or(28.0, |key| key.y + 13.0);
        let frame = Frame { left, top, width, height: self.height - top - 44.0 };
        let ticks = |axis: &Axis, place: &dyn Fn(f64) -> f64| {
            let placed = axis.ticks.iter().map(|tick| (place(axis.fraction(tick.value)), tick.label.clone()));
            placed.map(|(at, label)| (tenths(at), label)).collect()
        };
        Svg {
            plot: self,
            title: shortened(&self.title, (width / (1.15 * CHARACTER)) as usize),
            x_title: shortened(&self.x.title, (frame.width / CHARACTER) as usize),
            y_title: shortened(&self.y.title, (frame.height / CHARACTER) as usize + 6),
            x_ticks: uncrowded(ticks(&self.x, &|fraction| left + fraction * frame.width)),
            y_ticks: ticks(&self.y, &|fraction| top + (1.0 - fraction) * frame.height),
            marks: self.marks.iter().map(|mark| (style(mark), self.paths(mark, &frame))).collect(),
            legend,
            frame,
        }
        .to_string()
    }

    /// The legend's keys, flowing in lines under the title.
    fn legend(&self, left: f64) -> Vec<Key> {
        let (mut x, mut y) = (left, 34.0);
        let mut keys = Vec::new();
        for mark in self.marks.iter().filter(|mark| !mark.legend.is_empty()) {
            let label = shortened(&mark.legend, 44);
            let width = (LEGEND_SWATCH + 0.92 * CHARACTER * label.chars().count() as f64).round();
            if x + width > self.width && x > left {
                (x, y) = (left, y + LEGEND_LINE);
            }
            let swatch = match mark.shape {
                Shape::Cloud | Shape::Dots => format!("M{} {y}h0", x + 12.0),
                Shape::Area => format!("M{x} {}h18v10h-18z", y - 5.0),
                Shape::Line | Shape::Dashes | Shape::Strokes => format!("M{x} {y}h18"),
            };
            let shape = if mark.shape == Shape::Cloud { Shape::Dots } else { mark.shape };
            let style =
                style(&Mark { shape, colour: mark.colour, points: Vec::new(), legend: String::new() });
            keys.push(Key { x: x + LEGEND_SWATCH, y, swatch, style, label });
            x += width + 14.0;
        }
        keys
    }

    /// A mark's path data, in pixels from the frame's corner.
    fn paths(&self, mark: &Mark, frame: &Frame) -> Vec<String> {
        // The frame clips what is outside it; the clamp only keeps far coordinates short.
        let pixel = |fraction: f64, length: f64| tenths(fraction.clamp(-20.0, 20.0) * length);
        let place = |&(x, y): &Point| {
            let at = (pixel(self.x.fraction(x), frame.width), pixel(1.0 - self.y.fraction(y), frame.height));
            (at.0.is_finite() && at.1.is_finite()).then_some(at)
        };
        let join = |pieces: &mut dyn Iterator<Item = &[Point]>| {
            let mut path = String::new();
            for piece in pieces {
                let placed: Vec<_> = piece.iter().filter_map(place).collect();
                for (i, (x, y)) in placed.iter().enumerate() {
                    let _ = write!(path, "{}{x} {y}", if i == 0 { 'M' } else { ' ' });
                }
                path += if placed.len() == 1 { "h0" } else { "" };
            }
            path
        };
        match mark.shape {
            Shape::Cloud | Shape::Dots => {
                let inside = |&(x, y): &Point| self.x.contains(x) && self.y.contains(y);
                let dots: Vec<_> = mark.points.iter().copied().filter(inside).collect();
                let layers = dots.chunks(dots.len().div_ceil(DOT_LAYERS).max(1));
                layers.map(|layer| join(&mut layer.chunks(1))).collect()
            }
            Shape::Strokes => vec![join(&mut mark.points.chunks(2))],
            Shape::Line | Shape::Dashes | Shape::Area => vec![join(&mut [&mark.points[..]].into_iter())],
        }
    }
}

/// A mark's look as presentation attributes, so that a plot needs no style sheet.
fn style(mark: &Mark) -> String {
    let colour = mark.colour;
    let crowd = (mark.points.len() as f64 / 100.0).max(1.0);
    match mark.shape {
        Shape::Cloud => {
            let (size, opacity) = (6.0 * crowd.powf(-0.17), 0.7 * crowd.powf(-0.2));
            format!(r#"stroke="{colour}" stroke-width="{size:.1}" stroke-opacity="{opacity:.2}""#)
        }
        Shape::Dots => format!(r#"stroke="{colour}" stroke-width="7""#),
        Shape::Line => format!(r#"stroke="{colour}" stroke-width="2""#),
        Shape::Dashes => format!(r#"stroke="{colour}" stroke-width="1.2" stroke-dasharray="4 5""#),
        Shape::Strokes => format!(r#"stroke="{colour}" stroke-width="1.5""#),
        Shape::Area => {
            format!(r#"fill="{colour}" fill-opacity="{}""#, if colour == GREY { 0.3 } else { 0.16 })
        }
    }
}

/// Drops each tick whose label would run into the one before it.
fn uncrowded(mut ticks: Vec<(f64, String)>) -> Vec<(f64, String)> {
    let half_width = |label: &str| CHARACTER * (label.chars().count() + 1) as f64 / 2.0;
    ticks.dedup_by(|next, last| next.0 - last.0 < half_width(&next.1) + half_width(&last.1));
    ticks
}

fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

struct Frame {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

struct Key {
    x: f64,
    y: f64,
    swatch: String,
    style: String,
    label: String,
}

#[derive(Template)]
#[template(path = "plot.svg")]
struct Svg<'a> {
    plot: &'a Plot,
    title: String,
    x_title: String,
    y_title: String,
    frame: Frame,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    marks: Vec<(String, Vec<String>)>,
    legend: Vec<Key>,
}
