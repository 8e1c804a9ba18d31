"""What an orchestrator asks each node. The dashboard's own probes answer on only one of them."""

from aiohttp import web

from bot.cluster.node import Node


async def serve_probes(node: Node, host: str, port: int) -> None:
    async def answer(request: web.BaseRequest) -> web.Response:
        well = {"/healthz": True, "/readyz": node.alive}.get(request.path)
        return web.Response(status={True: 200, False: 503, None: 404}[well])

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    node.app.events.close.listen(runner.cleanup)
    await web.TCPSite(runner, host, port).start()
