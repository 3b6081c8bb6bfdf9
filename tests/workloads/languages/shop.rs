// A thread that waits for orders, in a generic method of a module.
use std::sync::mpsc::{channel, Receiver};
use std::{thread, time::Duration};

mod shop {
    pub struct Counter<T>(pub super::Receiver<T>);

    impl<T> Counter<T> {
        #[inline(never)]
        pub fn serve_orders(&self) -> usize {
            self.0.iter().count() + 1
        }
    }
}

fn main() {
    let (orders, queue) = channel();
    let clerk = thread::spawn(move || println!("{}", shop::Counter(queue).serve_orders()));
    for order in 0..5u32 {
        thread::sleep(Duration::from_millis(20));
        orders.send(order).unwrap();
    }
    drop(orders);
    clerk.join().unwrap();
}
