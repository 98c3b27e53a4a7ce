//! Drives the real binary against a scripted provider on loopback.

mod mock;
mod scene;
mod tree;
mod wire;

mod account;
mod asking;
mod bill;
mod commands;
mod endings;
mod everyday;
mod files;
mod history;
mod ladder;
mod limits;
mod manual;
mod network;
mod protect;
mod providers;
mod settings;
mod shipping;
mod streams;
mod turns;
mod unattended;
