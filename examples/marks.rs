//! Marks from Rust: requests that pass from one thread to another, with a named span in each.
//!
//!     rustc --edition 2021 -O examples/marks.rs -L build/lib
//!     sudo hookline path --slowest 3 -- ./marks

use std::{sync::mpsc, thread, time::Duration};

mod hookline {
    use std::{ffi::CString, marker::PhantomData, os::raw::c_char};

    #[link(name = "hookline-mark", kind = "static")]
    extern "C" {
        fn hookline_marks_enabled() -> i32;
        fn hookline_span_begin(name: *const c_char);
        fn hookline_span_end();
        fn hookline_request_begin(id: u64, name: *const c_char);
        fn hookline_request_pause(id: u64);
        fn hookline_request_resume(id: u64);
        fn hookline_request_end(id: u64);
    }

    /// Makes the C string only while somebody traces.
    fn with_name(name: &str, mark: impl FnOnce(*const c_char)) {
        if unsafe { hookline_marks_enabled() } != 0 {
            mark(CString::new(name).unwrap_or_default().as_ptr());
        }
    }

    /// It ends when dropped. It is not `Send`, as a span must end on the thread that began it.
    pub struct Span(PhantomData<*const ()>);

    impl Span {
        pub fn begin(name: &str) -> Span {
            with_name(name, |name| unsafe { hookline_span_begin(name) });
            Span(PhantomData)
        }
    }

    impl Drop for Span {
        fn drop(&mut self) {
            unsafe { hookline_span_end() }
        }
    }

    /// It ends when dropped. In a future, resume it at the top of `poll` and pause it at the end.
    pub struct Request(pub u64);

    impl Request {
        pub fn begin(id: u64, name: &str) -> Request {
            with_name(name, |name| unsafe { hookline_request_begin(id, name) });
            Request(id)
        }

        pub fn pause(&self) {
            unsafe { hookline_request_pause(self.0) }
        }

        pub fn resume(&self) {
            unsafe { hookline_request_resume(self.0) }
        }
    }

    impl Drop for Request {
        fn drop(&mut self) {
            unsafe { hookline_request_end(self.0) }
        }
    }
}

fn look_up(key: u64) {
    let _span = hookline::Span::begin("look up");
    if key == 13 {
        thread::sleep(Duration::from_millis(200));
    }
}

fn main() {
    let (sender, receiver) = mpsc::sync_channel::<hookline::Request>(0);
    let worker = thread::spawn(move || {
        for request in receiver {
            request.resume();
            look_up(request.0);
        }
    });
    for id in 1..=20 {
        let request = hookline::Request::begin(id, "get");
        request.pause();
        sender.send(request).expect("the worker is gone");
    }
    drop(sender);
    worker.join().expect("the worker panicked");
}
