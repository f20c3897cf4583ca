<?php
// A receiver in PHP. Run it with: WEBHOOK_SECRET=whsec_… php -S 127.0.0.1:9000 receiver.php

$secret = getenv('WEBHOOK_SECRET') ?: throw new RuntimeException('set WEBHOOK_SECRET');

$body = file_get_contents('php://input');
$timestamp = $_SERVER['HTTP_X_NEXTPDF_TIMESTAMP'] ?? '';
$signature = $_SERVER['HTTP_X_NEXTPDF_SIGNATURE'] ?? '';
$expected = 'sha256=' . hash_hmac('sha256', "$timestamp.$body", $secret);

if (!hash_equals($expected, $signature) || abs(time() - (int) $timestamp) > 300) {
    http_response_code(401);
    exit;
}

$event = json_decode($body, true, flags: JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
// Store the event here, unless you have seen its delivery id before.
error_log("received {$event['delivery_id']} {$event['event_type']} {$event['job_id']}");
http_response_code(204);
