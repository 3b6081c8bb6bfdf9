//! pool idle|working|contended: threads that wait in each of the standard library's ways.

use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, RwLock};
use std::thread::{park, sleep, spawn};
use std::time::{Duration, Instant};

static STOCK: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn update_stock(hold: Duration) {
    let mut stock = STOCK.lock().unwrap();
    sleep(hold);
    *stock += 1;
}

fn main() {
    let mode = std::env::args().nth(1).unwrap();
    let hold = Duration::from_millis(if mode == "contended" { 3 } else { 0 });
    let (sender, receiver) = mpsc::channel();
    // The pool of the Rust book: idle workers queue for a mutex whose holder waits for a job.
    let receiver = Arc::new(Mutex::new(receiver));
    let signal = Arc::new((Mutex::new(()), Condvar::new(), RwLock::new(())));
    for _ in 0..4 {
        let (receiver, signal) = (receiver.clone(), signal.clone());
        spawn(move || loop {
            let job = receiver.lock().unwrap().recv();
            job.map_or_else(|_| park(), update_stock);
        });
        spawn(move || loop {
            drop(signal.1.wait(signal.0.lock().unwrap()));
            drop(signal.2.read());
        });
    }
    spawn(|| spawn(|| Barrier::new(2).wait()).join());
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(600) {
        if mode != "idle" {
            sender.send(hold).unwrap();
            signal.1.notify_one();
        }
        sleep(Duration::from_millis(2));
    }
}
