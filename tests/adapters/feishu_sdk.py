"""Uses the local server through the official SDK, which must be on the path, and prints what it read."""

import json
import sys

import lark_oapi as lark
from lark_oapi.api import im
from lark_oapi.api.application.v6 import ListScopeRequest
from lark_oapi.api.contact.v3 import GetUserRequest

domain, app_id, secret, room, card = sys.argv[1:]
assert domain.startswith("http://127.0.0.1:")
client = lark.Client.builder().app_id(app_id).app_secret(secret).domain(domain).build()
v1, api = im.v1, client.im.v1


def report(name, value):
    print("REPORT", name, lark.JSON.marshal(value).replace("\n", " "), flush=True)


def built(kind, **fields):
    builder = kind.builder()
    for name, value in fields.items():
        getattr(builder, name)(value)
    return builder.build()


def data(response):
    assert response.success(), (response.code, response.msg)
    return getattr(response, "data", None)


def send(kind, content, **fields):
    body = built(v1.CreateMessageRequestBody, receive_id=room, msg_type=kind, content=content, **fields)
    return data(
        api.message.create(built(v1.CreateMessageRequest, receive_id_type="chat_id", request_body=body))
    )


first = send("interactive", card, uuid="once").message_id
report("repeat", send("interactive", card, uuid="once").message_id == first)
body = built(v1.PatchMessageRequestBody, content=card.replace("Before", "After"))
data(api.message.patch(built(v1.PatchMessageRequest, message_id=first, request_body=body)))
body = built(v1.ReplyMessageRequestBody, msg_type="text", content='{"text":"Gone"}', reply_in_thread=True)
reply = data(api.message.reply(built(v1.ReplyMessageRequest, message_id=first, request_body=body)))
data(api.message.delete(built(v1.DeleteMessageRequest, message_id=reply.message_id)))
thread = built(v1.ListMessageRequest, container_id_type="thread", container_id=reply.thread_id, page_size=1)
report("thread", data(api.message.list(thread)))
as_sent = built(v1.GetMessageRequest, message_id=first, card_msg_content_type="user_card_content")
report("card", data(api.message.get(as_sent)).items[0])

body = built(v1.CreateFileRequestBody, file_type="stream", file_name="菜单.txt", file=("file", b"rice"))
key = data(api.file.create(built(v1.CreateFileRequest, request_body=body))).file_key
sent = send("file", json.dumps({"file_key": key})).message_id
resource = built(v1.GetMessageResourceRequest, message_id=sent, file_key=key, type="file")
report("file", api.message_resource.get(resource).file.read().decode())
body = built(v1.CreateImageRequestBody, image_type="message", image=("image", b"\x89PNG"))
report("image", data(api.image.create(built(v1.CreateImageRequest, request_body=body))))

report("room", data(api.chat.get(built(v1.GetChatRequest, chat_id=room))))
report("members", data(api.chat_members.get(built(v1.GetChatMembersRequest, chat_id=room))))
report("user", data(client.contact.v3.user.get(built(GetUserRequest, user_id="ou_ann"))).user)
report("scopes", data(client.application.v6.scope.list(built(ListScopeRequest))).scopes)


def on_event(event):
    report(event.header.event_type, event.event)


handlers = (
    lark.EventDispatcherHandler.builder("", "")
    .register_p2_im_message_receive_v1(on_event)
    .register_p2_im_message_recalled_v1(on_event)
    .register_p2_im_chat_member_bot_added_v1(on_event)
    .register_p2_card_action_trigger(on_event)
    .build()
)
lark.ws.Client(app_id, secret, lark.LogLevel.DEBUG, handlers, domain, auto_reconnect=False).start()
