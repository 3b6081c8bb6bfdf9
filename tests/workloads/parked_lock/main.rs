//! Four readers queue behind one writer, so three of them are woken by another reader.

use std::thread::{sleep, spawn};
use std::time::Duration;

static INDEX: parking_lot::Mutex<u32> = parking_lot::const_mutex(0);

#[inline(never)]
fn rebuild_index() {
    let mut index = INDEX.lock();
    sleep(Duration::from_millis(100));
    *index = 0;
    drop(index);
    sleep(Duration::from_millis(10));
}

#[inline(never)]
fn look_up() {
    *INDEX.lock() += 1;
    sleep(Duration::from_millis(2));
}

fn main() {
    for _ in 0..4 {
        spawn(|| loop {
            look_up()
        });
    }
    for _ in 0..5 {
        rebuild_index();
    }
}
