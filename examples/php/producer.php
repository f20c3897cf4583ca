<?php
// Publishes a job event through the HTTP API. It needs PHP 8.1 and no extensions.
//
//   export JOBHOOK_API_KEY=...      # from: hookctl key create --producer
//   php producer.php TENANT JOB

declare(strict_types=1);

/** Returns the receipt once jobhook has the event, or throws. */
function publish(string $url, string $key, string $tenant, array $event): array
{
    $context = stream_context_create(['http' => [
        'method' => 'POST',
        'header' => ["Authorization: Bearer $key", 'Content-Type: application/json'],
        'content' => json_encode($event, JSON_THROW_ON_ERROR | JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE),
        'ignore_errors' => true, // or PHP would drop the body, which says what is wrong
        'timeout' => 15,
    ]]);
    $url = rtrim($url, '/') . '/v1/tenants/' . rawurlencode($tenant) . '/events';

    for ($try = 1; ; $try++) {
        [$status, $wait, $reply] = [0, $try, []];
        if ($stream = @fopen($url, 'r', false, $context)) {
            $head = implode("\n", stream_get_meta_data($stream)['wrapper_data']);
            $status = (int) explode(' ', $head)[1];
            $wait = preg_match('/^Retry-After: *(\d+)/mi', $head, $match) ? (int) $match[1] : $wait;
            $reply = (array) json_decode(stream_get_contents($stream), true);
        }
        if ($status === 202) {
            return $reply;
        }
        // After a 5xx or no answer, jobhook may have the event or not. Its
        // event_id makes it safe to send again.
        if (($status > 0 && $status < 500) || $try === 6) {
            throw new RuntimeException('Not published: ' . ($reply['detail'] ?? ($status ? "HTTP $status" : "no answer from $url")));
        }
        sleep($wait);
    }
}

if ($argc !== 3) {
    fwrite(STDERR, "Usage: php producer.php TENANT JOB\n");
    exit(2);
}
[, $tenant, $job] = $argv;

$receipt = publish(getenv('JOBHOOK_URL') ?: 'http://127.0.0.1:8080', (string) getenv('JOBHOOK_API_KEY'), $tenant, [
    'job_id' => $job,
    'event_type' => 'completed',
    'event_id' => "$job-completed",
    'data' => ['pages' => 3, 'file' => 'reports/März.pdf'],
]);
echo $receipt['duplicate'] ? "Published before, so not sent again.\n" : "Published.\n";
