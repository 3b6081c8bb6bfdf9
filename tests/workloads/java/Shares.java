import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Answers each line with the CPU time, in ns, that each part of Work took in so many rounds. */
public class Shares {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        Runnable[] parts = {Work::hash, Work::index, Work::sort};
        for (String line; (line = input.readLine()) != null;) {
            long[] spentNs = new long[parts.length];
            long lastNs = threads.getCurrentThreadCpuTime();
            for (int call = 0; call < Integer.parseInt(line) * parts.length; call++) {
                parts[call % parts.length].run();
                long nowNs = threads.getCurrentThreadCpuTime();
                spentNs[call % parts.length] += nowNs - lastNs;
                lastNs = nowNs;
            }
            System.out.println(spentNs[0] + " " + spentNs[1] + " " + spentNs[2]);
        }
    }
}
