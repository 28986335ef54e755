from tests.support.waiting import eventually, free_port

SECRET = "hush-0123456789"


def test_servers_are_added_listed_and_removed_without_their_token_showing(api, client_with):
    admin, domain = client_with("admin"), f"http://127.0.0.1:{free_port()}"
    server = {"domain": domain, "token": SECRET}
    admin.ask("POST", "/oada-servers", {**server, "domain": "a/b"}, 422)
    for body in (server, {**server, "service": "mailer"}):
        api.ask("POST", "/oada-servers", body, 403)
        admin.ask("POST", "/oada-servers", body)

    def further_servers():
        found = api.read("/services")["items"]
        return [each for service in found for each in service["servers"] if each["domain"]]

    (entry,) = eventually(lambda: [each for each in further_servers() if each["problem"]])
    (watched,) = api.read("/oada-servers")["items"]
    assert (entry["state"], entry["domain"], watched["domain"]) == ("failing", domain, domain)
    assert not any(
        SECRET in admin.get(path).text for path in ("/services", "/oada-servers", "/audit")
    )

    api.ask("POST", "/services/mailer/watch")
    api.ask("POST", "/services/other/watch", expect=404)
    assert [(each["queue_name"], each["mode"]) for each in api.read("/services")["items"]] == [
        ("oada:mailer", "watch")
    ]
    assert client_with("read", queues=["images"]).read("/services")["items"] == []

    admin.ask("DELETE", "/oada-servers", params={"source": entry["source"], "service": "mailer"})
    admin.ask("DELETE", "/oada-servers", params={"source": watched["source"]})
    eventually(lambda: not further_servers())
    assert api.read("/oada-servers")["items"] == []
