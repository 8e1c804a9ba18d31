"""A canvas: a page that the model shows beside the chat, such as a table, a chart, a plan or a small tool."""
