import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;

/**
 * Answers each line with the CPU time, in ns, that each part of Work took in so many rounds. The
 * parts come in no fixed order, since a regular cycle can fall into step with a sampler's timer.
 */
public class Shares {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        Runnable[] parts = {Work::hash, Work::index, Work::sort};
        Random order = new Random(1);
        for (String line; (line = input.readLine()) != null;) {
            long[] spentNs = new long[parts.length];
            long lastNs = threads.getCurrentThreadCpuTime();
            for (int call = 0; call < Integer.parseInt(line) * parts.length; call++) {
                int part = order.nextInt(parts.length);
                parts[part].run();
                long nowNs = threads.getCurrentThreadCpuTime();
                spentNs[part] += nowNs - lastNs;
                lastNs = nowNs;
            }
            System.out.println(spentNs[0] + " " + spentNs[1] + " " + spentNs[2]);
        }
    }
}
