//! The HTTP side of a model server. Python loads it, and it calls Python for each token.

use std::io::Result;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::sleep;

const HEAD: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";

type Sampler = extern "C" fn(u32) -> u32;

struct Engine {
    blocks: Mutex<Vec<u32>>,
    sample: Sampler,
    swaps_under_lock: bool,
}

async fn copy_to_host(_blocks: Vec<u32>) {
    sleep(Duration::from_millis(200)).await;
}

async fn swap_out_blocks(engine: &Engine) {
    let mut blocks = engine.blocks.lock().await;
    let cold = std::mem::take(&mut *blocks);
    if !engine.swaps_under_lock {
        drop(blocks);
    }
    copy_to_host(cold).await;
}

async fn evict_forever(engine: Arc<Engine>) {
    loop {
        sleep(Duration::from_millis(100)).await;
        swap_out_blocks(&engine).await;
    }
}

async fn append_block(engine: &Engine, token: u32) {
    engine.blocks.lock().await.push(token);
}

async fn stream_tokens(engine: &Engine, client: &mut TcpStream) -> Result<()> {
    client.write_all(HEAD).await?;
    let mut token = 1;
    for _ in 0..8 {
        sleep(Duration::from_millis(2)).await; // one step of the model
        token = (engine.sample)(token);
        append_block(engine, token).await;
        let event = format!("data: {token}\n\n");
        let chunk = format!("{:x}\r\n{event}\r\n", event.len());
        client.write_all(chunk.as_bytes()).await?;
    }
    client.write_all(b"0\r\n\r\n").await
}

async fn converse(engine: Arc<Engine>, client: TcpStream) -> Result<()> {
    client.set_nodelay(true)?;
    let mut lines = BufReader::new(client).lines();
    while let Some(line) = lines.next_line().await? {
        if line.is_empty() {
            stream_tokens(&engine, lines.get_mut().get_mut()).await?;
        }
    }
    Ok(())
}

#[no_mangle]
pub extern "C" fn serve(port: u16, sample: Sampler, swaps_under_lock: bool) {
    let engine = Arc::new(Engine {
        blocks: Mutex::default(),
        sample,
        swaps_under_lock,
    });
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_all().build().unwrap();
    runtime.spawn(evict_forever(engine.clone()));
    runtime.block_on(async {
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        loop {
            let (client, _) = listener.accept().await.unwrap();
            tokio::spawn(converse(engine.clone(), client));
        }
    });
}
