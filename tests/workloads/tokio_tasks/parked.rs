//! Parks a known number of tasks at each kind of wait, and prints a line.
//! Usage: parked multi|current IDLE_TASKS

use std::future::Future;
use std::pin::Pin;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, UnixStream};
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot, Mutex, Notify, RwLock, Semaphore};
use tokio::time::{interval, sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

struct Shared {
    mutex: Mutex<()>,
    table: RwLock<()>,
    permits: Semaphore,
    notify: Notify,
}

impl Shared {
    async fn at_mutex(&self) {
        let _guard = self.mutex.lock().await;
    }
}

async fn at_read_lock(shared: &Shared) {
    let _guard = shared.table.read().await;
}

async fn at_semaphore(shared: &Shared) {
    let _permit = shared.permits.acquire().await;
}

async fn at_send() {
    let (sender, _receiver) = mpsc::channel(1);
    sender.try_send(1).unwrap();
    sender.send(2).await.unwrap();
}

async fn at_receive() {
    let (_sender, mut receiver) = mpsc::channel::<u8>(1);
    receiver.recv().await;
}

async fn at_notify(shared: &Shared) {
    shared.notify.notified().await;
}

async fn at_timer() {
    sleep(Duration::from_millis(1)).await;
    sleep(2 * HOUR).await;
}

async fn at_join() {
    tokio::spawn(never()).await.unwrap();
}

async fn at_socket() {
    let (mut near, _far) = UnixStream::pair().unwrap();
    near.read_exact(&mut [0; 4]).await.unwrap();
}

async fn at_accept() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    listener.accept().await.unwrap();
}

async fn at_tick() {
    let mut ticks = interval(HOUR);
    loop {
        ticks.tick().await;
    }
}

async fn at_reply_with_timeout() {
    let (_sender, receiver) = oneshot::channel::<u8>();
    timeout(HOUR, receiver).await.unwrap().unwrap();
}

async fn at_unknown_with_timeout() {
    timeout(HOUR, std::future::pending::<()>()).await.unwrap();
}

async fn at_lock_in_select(shared: &Shared) {
    tokio::select! {
        _ = sleep(HOUR) => {}
        _ = shared.mutex.lock() => {}
        _ = shared.notify.notified() => {}
    }
}

async fn at_lock_in_box(shared: &Shared) {
    let _guard = shared.table.write().await;
}

async fn through_box(boxed: Pin<Box<dyn Future<Output = ()> + Send>>) {
    boxed.await;
}

async fn never() {
    std::future::pending::<()>().await;
}

async fn idle(shared: &Shared) {
    shared.notify.notified().await;
    unreachable!();
}

fn spawn<F: Future<Output = ()> + Send + 'static>(count: usize, make: impl Fn() -> F) {
    for _ in 0..count {
        tokio::spawn(make());
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let mut builder = match arguments[1].as_str() {
        "multi" => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    let shared: &'static Shared = Box::leak(Box::new(Shared {
        mutex: Mutex::new(()),
        table: RwLock::new(()),
        permits: Semaphore::new(0),
        notify: Notify::new(),
    }));
    builder.enable_all().build().unwrap().block_on(async {
        let _guards = (shared.mutex.try_lock(), shared.table.try_write());
        spawn(1, || shared.at_mutex());
        spawn(2, || at_read_lock(shared));
        spawn(3, || at_semaphore(shared));
        spawn(4, at_send);
        spawn(5, at_receive);
        spawn(6, || at_notify(shared));
        spawn(7, at_timer);
        spawn(8, at_join);
        spawn(9, at_socket);
        spawn(1, at_accept);
        spawn(2, at_tick);
        spawn(3, at_reply_with_timeout);
        spawn(4, at_unknown_with_timeout);
        spawn(5, || at_lock_in_select(shared));
        spawn(6, || through_box(Box::pin(at_lock_in_box(shared))));
        spawn(arguments[2].parse().unwrap(), || idle(shared));
        sleep(Duration::from_millis(100)).await;
        println!("ready");
        never().await;
    });
}
