"""A FastMCP server whose authorization server consents at once. Usage: server.py PORT"""

import sys

from fastmcp import FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_access_token
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.responses import JSONResponse

port = int(sys.argv[1])
provider = InMemoryOAuthProvider(
    base_url=f"http://127.0.0.1:{port}",
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["mcp"]),
    required_scopes=["mcp"],
)
server = FastMCP("notes", auth=provider)


@server.tool(output_schema=None)
def add(a: int = 1, b: int = 2) -> int:
    """Adds two integers."""
    return a + b


@server.tool(output_schema=None)
def get_client_id() -> str:
    """Returns the OAuth client of the caller's token."""
    return get_access_token().client_id


@server.custom_route("/expire-access-tokens", methods=["POST"])
async def expire_access_tokens(request):
    """Invalidates the access tokens, and returns the refresh tokens, which remain valid."""
    provider.access_tokens.clear()
    return JSONResponse(list(provider.refresh_tokens))


server.run(transport="http", host="127.0.0.1", port=port)
