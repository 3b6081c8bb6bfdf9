// A thread that waits for an order, in a method of a class template.
#include <cstdio>
#include <future>
#include <thread>

namespace shop
{
template <typename T> struct Counter {
	std::future<T> order;

	__attribute__((noinline)) T serve_orders()
	{
		return order.get() + 1;
	}
};
} // namespace shop

int main()
{
	std::promise<int> order;
	shop::Counter<int> counter{order.get_future()};
	std::thread clerk([&] { std::printf("%d\n", counter.serve_orders()); });

	std::this_thread::sleep_for(std::chrono::milliseconds(100));
	order.set_value(1);
	clerk.join();
}
