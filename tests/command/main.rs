//! `denoise`, `fit` and `apply`, driven through the command.
#![cfg(feature = "cli")]

mod compatibility;
mod covariates;
mod damage;
mod decisions;
mod files;
mod formats;
mod groups;
mod help;
mod models;
mod noise;
mod parts;
mod patterns;
mod published;
mod real_noise;
mod refusals;
mod results;
mod safety;
mod samples;
mod sampling;
mod scratch;
mod statistics;
mod summary;
mod text;
mod unknown_noise;
mod your_table;
