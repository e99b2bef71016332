vcl 4.1;

backend origin { .host = "$ORIGIN"; }

sub vcl_recv { return (hash); }

sub vcl_hash { hash_data(req.http.Authorization); }

sub vcl_backend_response {
	set beresp.ttl = 1h;
	return (deliver);
}
