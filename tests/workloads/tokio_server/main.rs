//! An HTTP server with a fault planted behind each path. It prints its port.
//! /latencies returns, and forgets, its own measure of the requests so far in nanoseconds.

use hyper::service::{make_service_fn, service_fn};
use hyper::{Body, Request, Response, Server};
use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Mutex;
use std::time::{Duration, Instant};

static STOCK: Mutex<u64> = Mutex::new(0);
static LATENCIES: Mutex<Vec<u128>> = Mutex::new(Vec::new());
static REQUESTS: AtomicU64 = AtomicU64::new(0);

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

fn thread_cpu_micros() -> i64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000 + time[1] / 1000
}

#[inline(never)]
fn render(micros: i64) {
    let end = thread_cpu_micros() + micros;
    let mut value = 0u64;
    while thread_cpu_micros() < end {
        for step in 0..50_000 {
            unsafe { std::ptr::write_volatile(&mut value, step) };
        }
    }
}

#[inline(never)]
fn update_stock() {
    let mut stock = STOCK.lock().unwrap();
    std::thread::sleep(Duration::from_micros(500));
    *stock += 1;
}

#[inline(never)]
fn call_legacy(millis: u64) -> u64 {
    std::thread::sleep(Duration::from_millis(millis));
    REQUESTS.load(Ordering::Relaxed)
}

async fn handle(request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let start = Instant::now();
    let number = REQUESTS.fetch_add(1, Ordering::Relaxed);
    match request.uri().path() {
        "/latencies" => {
            let latencies = std::mem::take(&mut *LATENCIES.lock().unwrap());
            return Ok(Response::new(format!("{:?}", latencies).into()));
        }
        "/timer" => tokio::time::sleep(Duration::from_millis(5)).await,
        "/mutex" => update_stock(),
        "/sleep" => drop(call_legacy(10)),
        "/burst" if number % 100 == 50 => render(50_000),
        "/spread" => render(if number % 20 == 0 { 20_000 } else { 2_000 }),
        "/tail" => {
            render(2_000);
            if number % 100 == 50 {
                call_legacy(50);
            }
        }
        _ => render(50),
    }
    LATENCIES.lock().unwrap().push(start.elapsed().as_nanos());
    Ok(Response::new("ok".into()))
}

fn main() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(4).enable_all().build().unwrap();
    runtime.block_on(async {
        let service = make_service_fn(|_| async { Ok::<_, Infallible>(service_fn(handle)) });
        let server = Server::bind(&([127, 0, 0, 1], 0).into()).serve(service);
        println!("{}", server.local_addr().port());
        server.await.unwrap();
    });
}
