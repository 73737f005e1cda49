"""What the tests with a real Label Studio share."""

EMAIL, PASSWORD, LEGACY_TOKEN = "test@example.com", "only-a-test", "0123456789abcdef0123456789abcdef01234567"
BACKEND_KEY = "backend-key"


def tasks_of(studio, project):
    found = studio.get("/api/tasks/", params={"project": project, "fields": "all", "page_size": 500}).json()["tasks"]
    return sorted(found, key=lambda task: task["id"])


def connect(studio, project, backend):
    login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": BACKEND_KEY}
    connection = {"project": project, "title": "refiner", "url": backend.url + "/label-studio", "is_interactive": True}
    return studio.post("/api/ml/", json=connection | login).json()["id"]
