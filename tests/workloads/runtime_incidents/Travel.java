import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/** Travel PORT IS_MENDED: /fare reads a map that is refreshed, and /ticket uses a pool. */
public class Travel {
    static final Map<String, List<Integer>> fares = new ConcurrentHashMap<>();
    static ExecutorService printers;
    static boolean isMended;

    static void awaitDevice(int ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static List<Integer> downloadFares() {
        awaitDevice(200);
        return IntStream.range(0, 100).boxed().toList();
    }

    /** compute keeps the monitor of the key's bin while its function runs. */
    static void refreshFares() {
        if (isMended) {
            fares.put("LIS", downloadFares());
        } else {
            fares.compute("LIS", (route, old) -> downloadFares());
        }
    }

    static Object quoteFare() {
        return fares.merge("LIS", List.of(0), (known, fallback) -> known).get(0);
    }

    static Object issueTicket() throws Exception {
        return printers.submit(() -> awaitDevice(3), "issued").get();
    }

    /** A batch of statements goes to the pool that tickets use, or to one of its own. */
    static void mailStatements(ExecutorService pool) {
        for (int i = 0; i < 20; i++) {
            pool.execute(() -> awaitDevice(20));
        }
    }

    static void repeat(int pauseMs, Runnable job) {
        new Thread(() -> {
            while (true) {
                job.run();
                awaitDevice(pauseMs);
            }
        }).start();
    }

    static void route(HttpServer server, String path, Callable<Object> handler) {
        server.createContext(path, exchange -> {
            try (exchange) {
                byte[] body = handler.call().toString().getBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        isMended = Boolean.parseBoolean(arguments[1]);
        printers = Executors.newFixedThreadPool(2);
        ExecutorService batch = isMended ? Executors.newFixedThreadPool(2) : printers;
        repeat(100, Travel::refreshFares);
        repeat(400, () -> mailStatements(batch));
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        HttpServer server = HttpServer.create(address, 128);
        route(server, "/fare", Travel::quoteFare);
        route(server, "/ticket", Travel::issueTicket);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }
}
