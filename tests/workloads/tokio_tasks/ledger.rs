//! An HTTP server in a shared library, with a fault planted behind some paths and twins without.

use hyper::service::{make_service_fn, service_fn};
use hyper::{Body, Request, Response, Server};
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{mpsc, Mutex, Semaphore};
use tokio::time::sleep;

struct Ledger {
    entries: Mutex<u64>,
    renderers: Semaphore,
    audits: mpsc::UnboundedSender<()>,
}

async fn write_journal() {
    sleep(Duration::from_millis(3)).await;
}

async fn post_under_lock(ledger: &Ledger) {
    let mut entries = ledger.entries.lock().await;
    write_journal().await;
    *entries += 1;
}

async fn post_after_journal(ledger: &Ledger) {
    write_journal().await;
    *ledger.entries.lock().await += 1;
    ledger.audits.send(()).unwrap();
}

async fn render_with_permit(ledger: &Ledger) {
    let _permit = ledger.renderers.acquire().await;
    sleep(Duration::from_millis(5)).await;
}

async fn back_off() {
    sleep(Duration::from_millis(100)).await;
}

async fn next_token(ledger: &Ledger, is_locked: bool) -> &'static str {
    let guard = ledger.entries.lock().await;
    let _kept = if is_locked {
        Some(guard)
    } else {
        drop(guard);
        None
    };
    sleep(Duration::from_millis(4)).await;
    "data: token\n\n"
}

fn generate(ledger: &'static Ledger, is_locked: bool) -> Body {
    let (mut sender, body) = Body::channel();
    tokio::spawn(async move {
        for _ in 0..10 {
            let token = next_token(ledger, is_locked).await;
            drop(sender.send_data(token.into()).await);
        }
    });
    body
}

async fn handle(
    ledger: &'static Ledger,
    request: Request<Body>,
) -> Result<Response<Body>, Infallible> {
    match request.uri().path() {
        "/locked" => post_under_lock(ledger).await,
        "/render" => render_with_permit(ledger).await,
        "/retry" => back_off().await,
        "/tokens_locked" => return Ok(Response::new(generate(ledger, true))),
        "/tokens" => return Ok(Response::new(generate(ledger, false))),
        _ => post_after_journal(ledger).await,
    }
    Ok(Response::new("ok".into()))
}

async fn audit(mut jobs: mpsc::UnboundedReceiver<()>) {
    while jobs.recv().await.is_some() {}
}

#[no_mangle]
pub extern "C" fn serve(port: u16) {
    let (audits, jobs) = mpsc::unbounded_channel();
    let ledger: &'static Ledger = Box::leak(Box::new(Ledger {
        entries: Mutex::new(0),
        renderers: Semaphore::new(2),
        audits,
    }));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        tokio::spawn(audit(jobs));
        let service = make_service_fn(|_| async move {
            Ok::<_, Infallible>(service_fn(move |request| handle(ledger, request)))
        });
        let server = Server::bind(&([127, 0, 0, 1], port).into()).tcp_nodelay(true);
        server.serve(service).await.unwrap();
    });
}
