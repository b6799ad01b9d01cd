// Replays `plan.json`, a load test made by ctxload, through the one HTTP sampler of `test.jmx`.
//
// JMeter evaluates `${...}` only in what it loads from the .jmx file. All that comes from the plan is set on
// the sampler while it runs, and so stays text.

import groovy.json.JsonException
import groovy.json.JsonOutput
import groovy.json.JsonSlurperClassic
import java.time.Instant
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.CountDownLatch
import java.util.concurrent.LinkedBlockingDeque
import java.util.concurrent.Semaphore
import java.util.concurrent.ThreadLocalRandom
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicLong
import java.util.regex.Pattern
import org.apache.jmeter.config.Arguments
import org.apache.jmeter.protocol.http.control.CookieManager
import org.apache.jmeter.protocol.http.control.Header
import org.apache.jmeter.protocol.http.control.HeaderManager
import org.apache.jmeter.protocol.http.sampler.HTTPSamplerBase
import org.apache.jmeter.samplers.SampleEvent
import org.apache.jmeter.samplers.SampleResult
import org.apache.jmeter.threads.JMeterContext
import org.apache.jmeter.threads.JMeterThread
import org.apache.jmeter.threads.ListenerNotifier

/** This engine's part of the test. The thread group's first thread keeps the schedule, and the others play. */
class Replay {
    static final int MAX_SESSIONS = 50_000
    static final double TICK_S = 0.1

    final Map plan
    final String target
    final int index, count, timeoutMs
    final double endS
    final Map<String, String> secrets = [:]
    final Map<String, AtomicLong> counters = new ConcurrentHashMap<>()
    final Map<String, Pattern> patterns = [:]

    private final OutputStream results
    private final ThreadLocal<Session> current = new ThreadLocal<>()
    private final LinkedBlockingDeque<Optional<Session>> handed = new LinkedBlockingDeque<>()
    private final AtomicInteger idle = new AtomicInteger(), playing = new AtomicInteger()
    private final Semaphore freed = new Semaphore(0)
    private final CountDownLatch over = new CountDownLatch(1)
    private volatile long zeroNs
    private long started

    /** `engine` is the name by which a controller knows this remote engine, or null. */
    Replay(File folder, Properties props, String engine) {
        target = props.getProperty('target', '').replaceAll('/+$', '')
        def option = engine ? '-Gtarget' : '-Jtarget'
        require(target ==~ 'https?://[^/].*', "No target. Give one like this: $option=http://localhost:8080")
        def engines = engine ? props.getProperty('engines', '').split(',')*.trim() : [null]
        index = engines.indexOf(engine)
        count = engines.size()
        require(index >= 0, "$engine is not in -Gengines. Give that the same list as -R, to split the load.")
        def path = System.getenv('CTXLOAD_PLAN')
        plan = new JsonSlurperClassic().parse(path ? new File(path) : new File(folder, 'plan.json'), 'UTF-8')
        endS = plan.end_s
        timeoutMs = 1000 * ((System.getenv('CTXLOAD_TIMEOUT_S') ?: '30') as double)
        plan.values.findAll { it.value.kind == 'env' }.each { name, value ->
            secrets[name] = System.getenv(value.text)
            require(secrets[name] != null, "The variable $value.text is not set. The annotations take a value from it.")
        }
        // Annotations are in Python's syntax, which spells named groups differently.
        plan.recipes*.extract.flatten().findAll { it.source == 'regex' }.each {
            patterns[it.key] = Pattern.compile(it.key.replaceAll(/(?<!\\)\(\?P<\w+>/, '('))
        }
        def rows = System.getenv('CTXLOAD_RESULTS')
        results = rows ? new FileOutputStream(new File(rows, "${index}.csv"), true) : null
    }

    private static void require(boolean condition, String problem) {
        if (!condition) throw new IllegalArgumentException(problem)
    }

    double now() { (System.nanoTime() - zeroNs) / 1e9d }

    /** Waits until `due`. False if the test is over by then. */
    boolean reach(double due) {
        !over.await((long) ((Math.min(due, endS) - now()) * 1e9d), TimeUnit.NANOSECONDS) && Math.max(due, now()) < endS
    }

    /** Unbuffered, so that a stopped JVM loses no rows. */
    void record(List row) { results?.write((row.join(',') + '\n').bytes) }

    /** Waits for this thread's next request and puts it in the sampler. False if there is none. */
    boolean before(JMeterContext context) {
        if (context.threadNum == 0) {
            try {
                keepSchedule(context)
            } finally {
                over.countDown()
                handed.add(Optional.empty())
            }
            return false
        }
        while (true) {
            if (!current.get()) {
                def next = handed.take()
                if (!next.present) {
                    handed.add(next)
                    return false
                }
                current.set(next.get())
            }
            if (current.get().prepare(context)) return true
            // The next session gets connections of its own.
            context.currentSampler.threadFinished()
            current.get().group.active.decrementAndGet()
            current.remove()
            playing.decrementAndGet()
            idle.incrementAndGet()
            freed.release()
        }
    }

    void after(JMeterContext context) { current.get().conclude(context.previousResult) }

    private void keepSchedule(JMeterContext context) {
        def groups = plan.groups.collect { new Group(this, it) }
        double first = plan.edges_s[0]
        zeroNs = System.nanoTime() - (long) (first * 1e9d)
        record([BigDecimal.valueOf(System.currentTimeMillis() - Math.round(first * 1000), 3), 0, 0, -1, 0, 0, 0, 1])
        // A graceful shutdown only clears this private field, and interrupts nobody.
        while (now() < endS && context.thread.@running) {
            double wake = Math.min(now() + TICK_S, endS)
            for (Group group : groups) {
                while (playing.get() < MAX_SESSIONS && group.ready()) {
                    hand(group.start(started++ * count + index), context)
                }
                if (playing.get() < MAX_SESSIONS) wake = Math.min(wake, group.wakeS())
            }
            freed.tryAcquire((long) ((wake - now()) * 1e9d), TimeUnit.NANOSECONDS)
            freed.drainPermits()
        }
    }

    private void hand(Session session, JMeterContext context) {
        playing.incrementAndGet()
        handed.add(Optional.of(session))
        if (idle.get() > 0) idle.decrementAndGet() else context.threadGroup.addNewThread(0, context.engine)
    }
}

/** One group's arrivals on this engine. Each is its start, place in the pool, first step, and wait for that. */
class Group {
    final Replay replay
    final Map data
    final AtomicInteger active = new AtomicInteger()

    private final boolean closed
    private final List<Integer> firsts = [0]
    private final Deque<List> waiting = new ArrayDeque<>()
    private int listedSteps, step
    private long listed
    private boolean blocked
    private double freedS = Double.NEGATIVE_INFINITY

    Group(Replay replay, Map data) {
        this.replay = replay
        this.data = data
        closed = replay.plan.model == 'closed'
        for (int length : data.lengths) firsts << firsts.last() + length
        upcoming()
    }

    private long users(int step) {
        closed ? Math.max(1L, (long) Math.ceil(data.users[step] as double)) : Long.MAX_VALUE
    }

    /** A closed group's sessions go to its users in turn, and its users to the engines. */
    private boolean isMine(int step, long n) { (n % users(step) + data.phase) % replay.count == replay.index }

    private long myUsers() {
        while (step < data.users.size() - 1 && replay.plan.edges_s[step + 1] <= replay.now()) step++
        int first = Math.floorMod(replay.index - (int) data.phase, replay.count)
        Math.max(1L, Math.floorDiv(users(step) - first + replay.count - 1, (long) replay.count))
    }

    private List upcoming() {
        List jitter = replay.plan.jitter, edges = replay.plan.edges_s
        for (; waiting.empty && listedSteps < data.sessions.size(); listedSteps++) {
            double start = edges[listedSteps], end = edges[listedSteps + 1]
            def due = []
            for (long last = listed + data.sessions[listedSteps]; listed < last; listed++) {
                if (!isMine(listedSteps, listed)) continue
                double fraction = jitter[(int) ((listed + data.phase) % jitter.size())]
                due << [start + (end - start) * fraction, (int) (listed % data.lengths.size()), 0, 0d]
            }
            // Running sessions have all joined when the warm-up ends.
            for (int n = 0; start <= 0 && n < data.running.size(); n++) {
                def (double joins, int session, int first, double dueS) = data.running[n]
                if ((joins >= start || listedSteps == 0) && joins < end && isMine(listedSteps, n)) {
                    due << [joins, session, first, dueS - joins]
                }
            }
            waiting.addAll(due.sort { it[0] })
        }
        waiting.peek()
    }

    boolean ready() {
        if (!upcoming() || upcoming()[0] > replay.now() || replay.now() >= replay.endS) return false
        if (blocked) freedS = replay.now()
        blocked = closed && active.get() >= myUsers()
        !blocked
    }

    double wakeS() { blocked || !upcoming() ? Double.POSITIVE_INFINITY : upcoming()[0] }

    Session start(long number) {
        def (double due, int session, int first, double waitS) = waiting.poll()
        active.incrementAndGet()
        new Session(this, number, firsts[session] + first, firsts[session + 1], Math.max(due, freedS), waitS)
    }
}

/** JMeter lets the jar's cookies replace a `Cookie` header. This jar sends both. */
class Jar extends CookieManager {
    String given

    @Override
    String getCookieHeaderForURL(URL url) { [given, super.getCookieHeaderForURL(url)].findAll().join('; ') ?: null }
}

class Session {
    final Group group

    private final Replay replay
    private final Map plan, values
    private final Jar cookies = new Jar()
    private final Iterator<Integer> opening
    private final long number
    private final int first, end
    private final double waitS
    private int step, request
    private double due, sent

    Session(Group group, long number, int first, int end, double due, double waitS) {
        this.group = group
        this.number = number
        this.first = step = first
        this.end = end
        this.due = due
        this.waitS = waitS
        replay = group.replay
        plan = replay.plan
        values = new HashMap(replay.secrets)
        opening = (group.data.opens[first] ? plan.start : []).iterator()
        cookies.testStarted()
    }

    /** Waits for the next request that can be sent, and puts it in the sampler. False at the session's end. */
    boolean prepare(JMeterContext context) {
        while (opening.hasNext() || step < end) {
            if (opening.hasNext()) {
                request = opening.next()
            } else {
                request = group.data.request[step]
                due += step > first ? group.data.think_ms[step] / 1000d : waitS
                step++
            }
            if (!replay.reach(due)) return false
            if (!plan.requests.sent[request]) {
                due += group.data.response_ms[step - 1] / 1000d
                continue
            }
            sent = replay.now()
            try {
                configure(context.currentSampler)
                return true
            } catch (NoSuchElementException missing) {
                reportUnsent(context, "no answer has given the value '$missing.message' yet")
            }
        }
        false
    }

    private Map getRecipe() { plan.recipes[plan.requests.recipe[request]] }

    private String getEndpoint() { plan.endpoints[plan.requests.endpoint[request]] }

    private void configure(HTTPSamplerBase sampler) {
        def drawn = [:], texts = ['Accept-Encoding': 'gzip, deflate, br'], headers = new HeaderManager()
        for (header in recipe.headers) {
            try {
                texts[header[0]] = fill(header[1], drawn).replaceAll(/[\x00-\x1f\x7f]+/, ' ').trim()
            } catch (NoSuchElementException ignored) {
                // A token that the login will give cannot be in the login's own headers.
            }
        }
        cookies.given = texts.remove('Cookie')
        for (text in texts) headers.add(new Header(text.key, text.value))
        def template = plan.requests.template[request], host = plan.requests.host[request]
        String url = template ? fill(template, drawn) : plan.requests.url[request]
        String body = recipe.body == null ? null : fill(recipe.body, drawn)
        sampler.name = endpoint
        sampler.method = plan.requests.method[request]
        // `setPath` would take the query apart. Without the slash, a URL such as `@elsewhere` would change the host.
        String base = host ? plan.targets[host] : replay.target
        sampler.setProperty(HTTPSamplerBase.PATH, base + (url.startsWith('/') ? '' : '/') + url)
        sampler.arguments = new Arguments()
        sampler.postBodyRaw = body != null
        if (body != null) sampler.addNonEncodedArgument('', body, '')
        sampler.connectTimeout = sampler.responseTimeout = replay.timeoutMs as String
        sampler.headerManager = headers
        sampler.cookieManager = cookies
    }

    private void reportUnsent(JMeterContext context, String problem) {
        def result = SampleResult.createTestSample(0)
        result.sampleLabel = endpoint
        result.threadName = context.thread.threadName
        result.responseMessage = problem
        def listeners = context.variables.getObject(JMeterThread.PACKAGE_OBJECT).sampleListeners
        new ListenerNotifier().notifyListeners(new SampleEvent(result, context.threadGroup.name), listeners)
        record(0, '', false)
    }

    void conclude(SampleResult result) {
        int status = result.responseCode.isInteger() ? result.responseCode as int : 0
        boolean usual = (status > 0 && status < 400) || status in plan.requests.usual[request]
        result.successful = recipe.expect ? status in recipe.expect : usual
        record(status, result.time, result.successful)
        for (extraction in status ? recipe.extract : []) {
            def found = extracted(extraction, result)
            if (found != null) values[extraction.name] = found
        }
        if (replay.secrets) {
            // Listeners write these to disk.
            result.setURL(new URL(masked(result.urlAsString)))
            result.requestHeaders = masked(result.requestHeaders)
            result.cookies = masked(result.cookies)
            result.queryString = masked(result.queryString)
        }
    }

    private void record(int status, latency, boolean right) {
        def second = BigDecimal.valueOf(Math.round(sent * 1000), 3)
        long lateMs = Math.round((sent - due) * 1000)
        replay.record([second, number, group.data.id, request, status, latency, lateMs, right ? 1 : 0])
        due = replay.now()
    }

    private String masked(String text) {
        for (secret in replay.secrets.values()*.trim().findAll()) {
            for (encoding in ['raw', 'url', 'json']) text = text?.replace(encoded(secret, encoding), '***')
        }
        text
    }

    private String fill(List template, Map drawn) {
        def text = new StringBuilder()
        for (part in template) text.append(part instanceof String ? part : encoded(value(part[0], drawn), part[1]))
        text
    }

    private static String encoded(String text, String encoding) {
        if (encoding == 'json') return JsonOutput.toJson(text).with { it.substring(1, it.length() - 1) }
        if (encoding == 'raw') return text
        URLEncoder.encode(text, 'UTF-8').replace('+', '%20').replace('*', '%2A').replace('%7E', '~')
    }

    private String value(String name, Map drawn) {
        if (values.containsKey(name)) return values.get(name)
        if (!drawn.containsKey(name)) {
            Map source = plan.values.get(name)
            if (!source) throw new NoSuchElementException(name)
            drawn.put(name, draw(name, source) as String)
            if (source.per_session) values.put(name, drawn.get(name))
        }
        drawn.get(name)
    }

    private draw(String name, Map source) {
        def random = ThreadLocalRandom.current()
        switch (source.kind) {
            case 'row':
                return source.choices[(int) (number % source.choices.size())]
            case 'list':
                return source.choices[random.nextInt(source.choices.size())]
            case 'counter':
                long drawn = replay.counters.computeIfAbsent(name) { new AtomicLong() }.getAndIncrement()
                return source.low + drawn * replay.count + replay.index
            case 'random':
                return random.nextLong(source.low as long, (source.high as long) + 1)
            case 'date':
                long epoch = Instant.now().epochSecond + source.low
                List fields = Instant.ofEpochSecond(epoch).toString().split(/\D/).toList() << epoch
                return source.text.replaceAll(/%([YmdHMSs])/) { all, field -> fields['YmdHMSs'.indexOf(field)] }
            default:
                return UUID.randomUUID()
        }
    }

    private String extracted(Map extraction, SampleResult result) {
        String key = extraction.key
        if (extraction.source == 'header') {
            def lines = result.responseHeaders.readLines().findAll { it.takeBefore(':').equalsIgnoreCase(key) }
            return lines ? lines*.substring(key.length() + 1)*.trim().join(', ') : null
        }
        if (extraction.source == 'cookie') {
            return (0..<cookies.cookieCount).collect { cookies.get(it) }.reverse().find { it.name == key }?.value
        }
        def text = new String(result.responseData, result.dataEncodingNoDefault ?: 'UTF-8')
        if (extraction.source == 'regex') {
            def found = replay.patterns[key].matcher(text)
            return found.find() ? found.group(Math.min(1, found.groupCount())) : null
        }
        def found
        try {
            found = new JsonSlurperClassic().parseText("[$text]")
        } catch (JsonException ignored) {
            return null
        }
        for (step in [0] + extraction.path) {
            def keys = found instanceof Map ? found.keySet() : found instanceof List ? found.indices : []
            if (!keys.contains(step)) return null
            found = found.get(step)
        }
        found instanceof String ? found : JsonOutput.toJson(found)
    }
}
