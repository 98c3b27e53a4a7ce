//! Drives the real binary against a scripted provider on loopback.

mod mock;
mod scene;
mod wire;

mod bill;
mod commands;
mod files;
mod history;
mod limits;
mod manual;
mod network;
mod providers;
mod settings;
mod shipping;
mod streams;
mod turns;
mod unattended;
