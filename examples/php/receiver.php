<?php
// Receives jobhook's webhooks. It needs PHP 8.1 and no extensions.
//
//   WEBHOOK_SECRET=whsec_... php -S 127.0.0.1:9000 receiver.php

declare(strict_types=1);

$secret = (string) getenv('WEBHOOK_SECRET');
if ($secret === '') {
    // Anyone can sign with an empty secret. A 500 is retried; a 401 would be final.
    http_response_code(500);
    exit("WEBHOOK_SECRET is not set\n");
}

// Verify the bytes as they came, before decoding them.
$body = file_get_contents('php://input');
$timestamp = $_SERVER['HTTP_X_NEXTPDF_TIMESTAMP'] ?? '';
$expected = 'sha256=' . hash_hmac('sha256', "$timestamp.$body", $secret);

if (!hash_equals($expected, $_SERVER['HTTP_X_NEXTPDF_SIGNATURE'] ?? '')) {
    http_response_code(401);
    exit("the signature does not match\n");
}
if (abs(time() - (int) $timestamp) > 300) {
    http_response_code(401);
    exit("the timestamp is over 300 seconds from this clock\n");
}

// A delivery can arrive twice. Store delivery_id under a unique index, with the
// work that it causes, and answer a repeat with 204 as well.
$event = json_decode($body, true, flags: JSON_THROW_ON_ERROR);
error_log("delivery {$event['delivery_id']}: job {$event['job_id']} is {$event['event_type']}");
http_response_code(204);
