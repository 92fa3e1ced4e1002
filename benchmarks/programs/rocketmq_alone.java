// The Java client alone, doing what the bare Python loops do.
//
// Usage: java rocketmq_alone.java send|read FILE NAME_SERVER TOPIC

import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.fastjson2.JSON;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

class Alone {
  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("send")) send(arguments[1], arguments[2], arguments[3]);
    else read(arguments[1], arguments[2], arguments[3]);
  }

  static void send(String path, String address, String topic) throws Exception {
    var producer = new DefaultMQProducer("bench");
    producer.setNamesrvAddr(address);
    producer.setSendMsgTimeout(30_000);
    producer.start();
    var queues = producer.fetchPublishMessageQueues(topic);
    var receipts = new Semaphore(queues.size());
    var callback =
        new SendCallback() {
          public void onSuccess(SendResult result) {
            if (result.getSendStatus() == SendStatus.SEND_OK) receipts.release();
          }

          public void onException(Throwable error) {
            error.printStackTrace();
            System.exit(1);
          }
        };
    var lines = Files.lines(Path.of(path)).iterator();
    while (lines.hasNext()) {
      List<ArrayList<Message>> parts = queues.stream().map(q -> new ArrayList<Message>()).toList();
      for (int count = 0; count < 5000 && lines.hasNext(); count++) {
        var line = lines.next();
        var key = "{\"id\":" + JSON.parseObject(line).getLongValue("id") + "}";
        var message = new Message(topic, null, key, line.getBytes(UTF_8));
        parts.get(Math.floorMod(key.hashCode(), parts.size())).add(message);
      }
      receipts.acquire(queues.size());
      for (int index = 0; index < queues.size(); index++) {
        producer.send(parts.get(index), queues.get(index), callback);
      }
    }
  }

  static void read(String path, String address, String topic) throws Exception {
    var consumer = new DefaultLitePullConsumer(UUID.randomUUID().toString());
    consumer.setNamesrvAddr(address);
    consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
    consumer.setAutoCommit(false);
    consumer.setPullBatchSize(32);
    consumer.setPullThresholdForQueue(10_000);
    consumer.setPullThresholdForAll(100_000);
    consumer.subscribe(topic, "*");
    consumer.start();
    var file = new FileOutputStream(path);
    var output = new BufferedOutputStream(file, 1 << 21);
    while (true) {
      for (int polls = 0; polls < 150; polls++) {
        var messages = consumer.poll(10);
        if (messages.isEmpty()) break;
        for (var message : messages) {
          output.write(message.getBody());
          output.write('\n');
        }
      }
      output.flush();
      file.getFD().sync();
      consumer.commit();
    }
  }
}
