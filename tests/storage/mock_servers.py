"""Minimal HTTP, S3 and WebHDFS servers on loopback, with their state in memory."""

import copy
import hashlib
import itertools
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@contextmanager
def run_server(handler_class):
    """`server.intercept(request)` runs before each request, and replaces the default response if it sends one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_class) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        server.files, server.directories, server.attributes, server.requests = {}, set(), {}, []
        server.intercept = lambda request: None
        server.is_httpfs = False
        thread = threading.Thread(target=server.serve_forever, args=(0.002,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


class HttpHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        url = urlsplit(self.path)
        self.name, self.query = unquote(url.path), dict(parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.has_responded = False
        self.server.requests.append(copy.copy(self))  # A persistent connection reuses the handler.
        self.server.intercept(self)
        if not self.has_responded:
            self.send_default_response()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request

    def send_default_response(self):
        self.send_reply(200, b"ok\n")

    def send_reply(self, status, body=b"", headers=None):
        self.has_responded = True
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class S3Handler(HttpHandler):
    """One bucket. `server.files` maps "key" and "key?versionId=ID" to bytes. Every first listing page is empty."""

    protocol_version = "HTTP/1.1"  # For "Expect: 100-continue".
    disable_nagle_algorithm = True

    def send_error_code(self, status, code):
        self.send_reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def send_default_response(self):
        files, key = self.server.files, self.name[1:].partition("/")[2]
        if "versionId" in self.query:
            key += f"?versionId={self.query['versionId']}"
        if "list-type" in self.query:
            self.send_listing()
        elif "delete" in self.query:
            for name in [name for name in files if f"<Key>{name}</Key>".encode() in self.body]:
                del files[name]
            self.send_reply(200, b"<DeleteResult/>")
        elif not key:
            self.send_reply(200)
        elif source := self.headers["x-amz-copy-source"]:
            files[key] = files[unquote(source).partition("/")[2]]
            self.send_reply(200, b"<CopyObjectResult/>")
        elif self.command == "POST":  # Starts or completes a multipart upload, which has one part here.
            self.send_reply(200, b"<Result><UploadId>1</UploadId></Result>")
        elif self.command == "PUT":
            files[key] = self.body
            self.send_reply(200, headers={"ETag": compute_etag(self.body)})
        elif self.command == "DELETE":
            if "uploadId" not in self.query:
                files.pop(key, None)
            self.send_reply(204)
        elif key not in files:
            self.send_error_code(404, "NoSuchKey")
        else:
            first, _, last = self.headers.get("Range", f"0-{len(files[key])}").removeprefix("bytes=").partition("-")
            self.send_reply(200, files[key][int(first) : int(last) + 1], {"ETag": compute_etag(files[key])})

    def send_listing(self):
        content = "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"
        if "continuation-token" in self.query:
            content = "".join(
                f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>{compute_etag(data)}</ETag></Contents>"
                for key, data in sorted(self.server.files.items())
                if key.startswith(self.query["prefix"])
            )
        self.send_reply(200, f"<ListBucketResult>{content}</ListBucketResult>".encode())


def compute_etag(data):
    return f'"{hashlib.sha256(data).hexdigest()[:16]}"'


class WebHdfsHandler(HttpHandler):
    """A NameNode that is its own DataNode. With `server.is_httpfs`, RENAME does not overwrite."""

    clock = itertools.count(1)

    def send_exception(self, status, exception):
        self.send_reply(status, {"RemoteException": {"exception": exception, "message": exception}})

    def list_tree(self, path):
        return [name for name in (*self.server.files, *self.server.directories) if f"{name}/".startswith(f"{path}/")]

    def get_status(self, path):
        files = self.server.files
        status = {"type": "FILE" if path in files else "DIRECTORY", "length": len(files.get(path, b""))}
        return status | {"permission": "644", "group": "users"} | self.server.attributes.get(path, {})

    def send_default_response(self):
        server, query, path = self.server, self.query, self.name.removeprefix("/webhdfs/v1")
        files, tree = server.files, self.list_tree(path)
        match query["op"]:
            case "OPEN" | "CREATE" if "datanode" not in query:
                self.send_reply(307, headers={"Location": f"http://{server.address}{self.path}&datanode"})
            case "CREATE":
                files[path], server.attributes[path] = self.body, {"modificationTime": next(self.clock)}
                self.send_reply(201)
            case "MKDIRS":
                server.directories.add(path)
                self.send_reply(200, {"boolean": True})
            case _ if not tree:
                self.send_exception(404, "FileNotFoundException")
            case "OPEN":
                self.send_reply(200, files[path][int(query["offset"]) :][: int(query["length"])])
            case "GETFILESTATUS":
                self.send_reply(200, {"FileStatus": self.get_status(path)})
            case "LISTSTATUS" | "LISTSTATUS_BATCH":
                names = sorted({name[len(path) + 1 :].partition("/")[0] for name in tree} - {""})
                entries = [self.get_status(f"{path}/{name}") | {"pathSuffix": name} for name in names]
                listing = {"FileStatuses": {"FileStatus": entries}}
                self.send_reply(200, listing | {"DirectoryListing": {"partialListing": listing, "remainingEntries": 0}})
            case "SETPERMISSION" | "SETOWNER":
                changes = {name: query[name] for name in ("permission", "group") if name in query}
                server.attributes.setdefault(path, {}).update(changes)
                self.send_reply(200)
            case "CONCAT":
                files[path] += b"".join(files.pop(name) for name in query["sources"].split(","))
                self.send_reply(200)
            case "RENAME" if server.is_httpfs and query["destination"] in files:
                self.send_reply(200, {"boolean": False})
            case "RENAME":
                for name in tree:
                    target = query["destination"] + name.removeprefix(path)
                    server.attributes[target] = server.attributes.pop(name, {})
                    if name in files:
                        files[target] = files.pop(name)
                    else:
                        server.directories = server.directories - {name} | {target}
                self.send_reply(200, {"boolean": True} if server.is_httpfs else b"")
            case "DELETE":
                for name in tree:
                    files.pop(name, None)
                    server.directories.discard(name)
                self.send_reply(200, {"boolean": True})
